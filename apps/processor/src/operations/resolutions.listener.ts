import { Controller } from '@nestjs/common';
import { EventPattern, Payload } from '@nestjs/microservices';
import { Resolver } from '#payments';
import { PAYMENT_RESOLUTIONS_QUEUE, type PaymentResolution } from '#topology';

@Controller()
export class ResolutionsListener {
  constructor(private readonly resolver: Resolver) {}

  @EventPattern(PAYMENT_RESOLUTIONS_QUEUE)
  resolve(@Payload() resolution: PaymentResolution): Promise<void> {
    return this.resolver.resolveByHand(resolution);
  }
}
