import { Controller } from '@nestjs/common';
import { Ctx, EventPattern, Payload } from '@nestjs/microservices';
import { QueueContext, RedisQueueServer } from '#platform';
import { OUTBOUND_EVENTS_QUEUE, OUTBOUND_TURNS_QUEUE, type OutboundTurn, type PaymentEvent } from '#topology';
import { Dispatcher, LONGEST_TIMEOUT_MS, LONGEST_TURN_MS, MAX_ENDPOINTS, Sender } from '#webhooks';

const WITHOUT_KEY_SNOOZE_MS = 5000;

@Controller()
export class OutboundListener {
  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly sender: Sender,
    private readonly server: RedisQueueServer,
  ) {}

  // Repeats are harmless on both queues, so Redis need not remember finished ids.
  @EventPattern(OUTBOUND_EVENTS_QUEUE, { batch: 500, itemType: Object, dedupeWindow: 0 })
  dispatch(@Payload() events: PaymentEvent[]): Promise<void> {
    return this.dispatcher.dispatch(events);
  }

  @EventPattern<string>(OUTBOUND_TURNS_QUEUE, {
    concurrency: MAX_ENDPOINTS,
    timeout: LONGEST_TURN_MS + 2 * LONGEST_TIMEOUT_MS,
    dedupeWindow: 0,
  })
  async takeTurn(@Payload() turn: OutboundTurn, @Ctx() context: QueueContext): Promise<void> {
    const mayContinue = (): boolean => this.server.isConsuming() && !context.signal.aborted;
    if (!(await this.sender.takeTurn(turn, mayContinue))) context.snooze(WITHOUT_KEY_SNOOZE_MS);
  }
}
