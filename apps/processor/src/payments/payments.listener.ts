import { Controller } from '@nestjs/common';
import { Ctx, EventPattern, Payload } from '@nestjs/microservices';
import { PaymentRecorder, Resolver } from '#payments';
import { QueueContext } from '#platform';
import { PAYMENT_RESOLUTIONS_QUEUE, type PaymentResolution, PAYMENTS_QUEUE } from '#topology';

@Controller()
export class PaymentsListener {
  constructor(
    private readonly recorder: PaymentRecorder,
    private readonly resolver: Resolver,
  ) {}

  // Even escaped, so many bytes stay below the smallest usual max_allowed_packet, 16 MiB.
  @EventPattern(PAYMENTS_QUEUE, { batch: 1000, maxBytes: 4 * 2 ** 20 })
  record(@Ctx() context: QueueContext): Promise<void> {
    return this.recorder.record(context.messages);
  }

  @EventPattern(PAYMENT_RESOLUTIONS_QUEUE)
  resolve(@Payload() resolution: PaymentResolution): Promise<void> {
    return this.resolver.resolveByHand(resolution);
  }
}
