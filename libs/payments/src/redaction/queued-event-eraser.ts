import { Injectable } from '@nestjs/common';
import { RedisQueueClient } from '#platform';
import { PAYMENT_EVENTS_EXCHANGE } from '#topology';
import { EventPublisher } from '../events/event-publisher.js';
import { EventReader } from '../events/event-reader.js';
import { eventId } from '../payment-view.js';
import type { Payment } from '../storage/payment.entity.js';

/** Replaces a redacted payment's events in the subscriptions' queues with what the event log now holds. */
@Injectable()
export class QueuedEventEraser {
  constructor(
    private readonly queue: RedisQueueClient,
    private readonly reader: EventReader,
    private readonly publisher: EventPublisher,
  ) {}

  /** True once it finds nothing to do. Until then a copy may have moved while it looked, or be with a listener. */
  async erase({ id, revision }: Payment): Promise<boolean> {
    // A publisher may still hold a page that it read before the redaction.
    await this.publisher.whileLocked(() => Promise.resolve());
    const { inspector } = this.queue;
    const bindings = await inspector.bindings(PAYMENT_EVENTS_EXCHANGE);
    if (bindings.length === 0) return true;

    const eventIds = Array.from({ length: revision + 1 }, (_, sequence) => eventId(id, sequence));
    const events = await this.reader.findByIds(eventIds);
    const replacements = events.map((event) => ({ startsWith: `{"id":"${event.id}"`, data: event }));
    let isClean = true;
    for (const { queue } of bindings) {
      const isRunning = await this.isAnyRunning(queue, new Set(eventIds));
      if ((await inspector.replacePayloads(queue, replacements)) > 0 || isRunning) isClean = false;
    }
    return isClean;
  }

  private async isAnyRunning(queue: string, eventIds: Set<string>): Promise<boolean> {
    let cursor: string | null = null;
    do {
      const page = await this.queue.inspector.list(queue, { state: 'active', cursor, limit: 1000 });
      if (page.messages.some(({ id }) => eventIds.has(id))) return true;
      cursor = page.nextCursor;
    } while (cursor !== null);
    return false;
  }
}
