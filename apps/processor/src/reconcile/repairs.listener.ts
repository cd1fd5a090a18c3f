import { Controller } from '@nestjs/common';
import { EventPattern, Payload } from '@nestjs/microservices';
import { type ListedRecord, PaymentRepairs } from '#payments';
import { PAYMENT_REPAIRS_QUEUE, type ProviderReport } from '#topology';

@Controller()
export class RepairsListener {
  constructor(private readonly repairs: PaymentRepairs) {}

  @EventPattern(PAYMENT_REPAIRS_QUEUE, { batch: 100, itemType: Object })
  repair(@Payload() reports: ProviderReport<ListedRecord>[]): Promise<void> {
    return this.repairs.repair(reports);
  }
}
