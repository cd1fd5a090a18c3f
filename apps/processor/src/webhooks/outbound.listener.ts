import { Controller } from '@nestjs/common';
import { Ctx, EventPattern, Payload } from '@nestjs/microservices';
import { QueueContext, RedisQueueServer } from '#platform';
import { DELIVERY_RUNS_QUEUE, type DeliveryRunRequest, OUTBOUND_EVENTS_QUEUE } from '#topology';
import type { PaymentEvent } from '#payments';
import {
  FirstReleaseEvents,
  LONGEST_RUN_MS,
  LONGEST_TIMEOUT_MS,
  MAX_ENDPOINTS,
  WebhookSender,
} from '#webhooks';

const WITHOUT_KEY_SNOOZE_MS = 5000;

// Repeats are harmless on both queues, so Redis need not remember finished ids.
@Controller()
export class OutboundListener {
  constructor(
    private readonly sender: WebhookSender,
    private readonly firstRelease: FirstReleaseEvents,
    private readonly server: RedisQueueServer,
  ) {}

  @EventPattern<string>(DELIVERY_RUNS_QUEUE, {
    concurrency: MAX_ENDPOINTS,
    timeout: LONGEST_RUN_MS + 2 * LONGEST_TIMEOUT_MS,
    dedupeWindow: 0,
  })
  async serveEndpoint(@Payload() request: DeliveryRunRequest, @Ctx() context: QueueContext): Promise<void> {
    const mayContinue = (): boolean => this.server.isConsuming() && !context.signal.aborted;
    const hasKey = await this.sender.serve(request, context.message.claimedAt, mayContinue);
    if (!hasKey) context.snooze(WITHOUT_KEY_SNOOZE_MS);
  }

  @EventPattern(OUTBOUND_EVENTS_QUEUE, { batch: 100, itemType: Object, dedupeWindow: 0 })
  adoptEvents(@Payload() events: PaymentEvent[]): Promise<void> {
    return this.firstRelease.adopt(events);
  }
}
