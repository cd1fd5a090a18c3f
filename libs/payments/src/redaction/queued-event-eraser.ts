import { Injectable } from '@nestjs/common';
import { RedisQueueClient } from '#platform';
import { PAYMENT_EVENTS_EXCHANGE } from '#topology';
import { EventPublisher } from '../events/event-publisher.js';
import { EventReader } from '../events/event-reader.js';
import { eventId } from '../model/payment-view.js';
import type { Payment } from '../model/payment.entity.js';
import { replaceCopies } from './queued-copies.js';

/** Replaces a redacted payment's events in the subscriptions' queues with what the event log now holds. */
@Injectable()
export class QueuedEventEraser {
  constructor(
    private readonly queue: RedisQueueClient,
    private readonly reader: EventReader,
    private readonly publisher: EventPublisher,
  ) {}

  /** False if a copy may be left. */
  async erase({ id, revision }: Payment): Promise<boolean> {
    // A publisher may still hold a page that it read before the redaction.
    await this.publisher.whileLocked(() => Promise.resolve());
    const { inspector } = this.queue;
    const bindings = await inspector.bindings(PAYMENT_EVENTS_EXCHANGE);
    if (bindings.length === 0) return true;

    const eventIds = Array.from({ length: revision + 1 }, (_, sequence) => eventId(id, sequence));
    const events = await this.reader.findByIds(eventIds);
    let isClean = true;
    for (const { queue } of bindings) if (!(await replaceCopies(inspector, queue, events))) isClean = false;
    return isClean;
  }
}
