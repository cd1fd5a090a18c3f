import { Injectable } from '@nestjs/common';
import { MoreThan } from 'typeorm';
import { Database, RedisQueueClient } from '#platform';
import { PAYMENT_EVENTS_EXCHANGE } from '#topology';
import { EventLogEntry } from '../events/event-log.entity.js';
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
    private readonly database: Database,
    private readonly reader: EventReader,
    private readonly publisher: EventPublisher,
  ) {}

  /** False if a copy may be left. */
  async erase({ id, payment_id }: Payment): Promise<boolean> {
    // A publisher may still hold a page that it read before the redaction.
    await this.publisher.untilSent();
    const { inspector } = this.queue;
    const bindings = await inspector.bindings(PAYMENT_EVENTS_EXCHANGE);
    if (bindings.length === 0) return true;

    const changes = await this.database.run((manager) =>
      manager.find(EventLogEntry, {
        select: { sequence: true },
        where: { payment_id, sequence: MoreThan(0) },
      }),
    );
    const eventIds = [0, ...changes.map(({ sequence }) => sequence)].map((sequence) => eventId(id, sequence));
    const events = await this.reader.findByIds(eventIds);
    let isClean = true;
    for (const { queue } of bindings) if (!(await replaceCopies(inspector, queue, events))) isClean = false;
    return isClean;
  }
}
