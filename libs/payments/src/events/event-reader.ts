import { Injectable } from '@nestjs/common';
import { type EntityManager, In, IsNull, Not } from 'typeorm';
import { Database } from '#platform';
import type { PaymentEvent } from './payment-event.js';
import { parseEventId } from '../model/payment-view.js';
import { selectPaymentsById } from '../model/select-payments.js';
import { ConfirmedReads } from './confirmed-reads.js';
import { EventLogEntry, type EventLogHead } from './event-log.entity.js';
import { type EventPage, type EventQuery, LOG_START, readPage } from './event-page.js';
import { changeEvent, newPaymentEvent } from './to-event.js';

export { type EventPage, type EventQuery, LOG_START } from './event-page.js';

/** Reads the event log in the order of commits. Positions are below 2^53 until the year 2255. */
@Injectable()
export class EventReader {
  constructor(
    private readonly database: Database,
    private readonly confirmed: ConfirmedReads,
  ) {}

  read(query: EventQuery, connection?: EntityManager): Promise<EventPage> {
    const read = (manager: EntityManager): Promise<EventPage> => readPage(manager, query);
    return this.confirmed.readConfirmed(query.after ?? LOG_START, () =>
      connection ? read(connection) : this.database.run(read),
    );
  }

  /** The cursor after the last committed event. */
  head(): Promise<string> {
    return this.database.run(readHead);
  }

  /** The events with these ids, as they were but redacted as their payments are now. Unknown ids are left out. */
  findByIds(ids: readonly string[]): Promise<PaymentEvent[]> {
    return this.database.run((manager) => findEvents(manager, ids));
  }

  /** A cursor before all events that were committed at this time or later, by MySQL's clock. */
  cursorAt(time: Date): string {
    return String(Math.max(0, time.getTime() * 1000));
  }
}

async function findEvents(manager: EntityManager, ids: readonly string[]): Promise<PaymentEvent[]> {
  const wanted = ids.flatMap((id) => parseEventId(id) ?? []);
  if (wanted.length === 0) return [];
  const payments = await selectPaymentsById(
    manager,
    wanted.map(({ paymentId }) => paymentId),
  );
  const events = payments.map(newPaymentEvent);
  if (wanted.some(({ sequence }) => sequence > 0)) {
    const byRow = new Map(payments.map((payment) => [payment.payment_id, payment]));
    const entries = await manager.findBy(EventLogEntry, {
      payment_id: In([...byRow.keys()]),
      sequence: In([...new Set(wanted.map(({ sequence }) => sequence))]),
      type: Not(IsNull()),
    });
    for (const entry of entries) events.push(changeEvent(entry, byRow.get(entry.payment_id)!));
  }
  const byId = new Map(events.map((event) => [event.id, event]));
  return ids.flatMap((id) => byId.get(id) ?? []);
}

/** Plain SQL, since it runs after every commit. */
export async function readHead(manager: EntityManager): Promise<string> {
  const [head] = await manager.query<EventLogHead[]>('SELECT position FROM event_log_head');
  return head.position;
}
