import { Injectable } from '@nestjs/common';
import {
  And,
  type EntityManager,
  Equal,
  type FindOptionsWhere,
  In,
  IsNull,
  LessThanOrEqual,
  MoreThan,
  Not,
  Or,
} from 'typeorm';
import { Database, sqlValue } from '#platform';
import type { PaymentEvent } from './payment-event.js';
import { parseEventId } from '../payment-view.js';
import type { Payment } from '../storage/payment.entity.js';
import { selectPayments, selectPaymentsById } from '../storage/select-payments.js';
import { EventLogEntry, type EventLogHead } from './event-log.entity.js';
import { changeEvent, newPaymentEvent } from './to-event.js';

/** One call looks at no more entries, and no more new payments, so that a rare type cannot make it slow. */
const MOST_ENTRIES_SCANNED = 10_000;
const MOST_PAYMENTS_SCANNED = 20_000;

/** The cursor before the first event. */
export const LOG_START = '0';

/** For each type that a new payment's event can have, the rows that have it. */
const NEW_PAYMENTS_BY_TYPE: Record<string, string> = {
  'payment.recorded': `status <> 'rejected' AND provider IS NULL`,
  'payment.pending': `status <> 'rejected' AND provider IS NOT NULL`,
  'payment.rejected': `status = 'rejected'`,
};

export interface EventQuery {
  /** A cursor. By default the log is read from its start. */
  after?: string;
  limit: number;
  /** Whole types, such as `payment.succeeded`. By default all. */
  types?: readonly string[];
  client?: string;
}

export interface EventPage {
  events: PaymentEvent[];
  /** Where to go on. It can move even if there are no events, past those that the filter left out. */
  cursor: string;
  /** False if the page reaches the end of the log. */
  hasMore: boolean;
}

/** Reads the event log in the order of commits. Positions are below 2^53 until the year 2255. */
@Injectable()
export class EventReader {
  constructor(private readonly database: Database) {}

  read(query: EventQuery): Promise<EventPage> {
    return this.database.run((manager) => readPage(manager, query));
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

async function readPage(manager: EntityManager, query: EventQuery): Promise<EventPage> {
  const { after = LOG_START, limit } = query;
  const head = await readHead(manager);
  if (Number(head) <= Number(after)) return { events: [], cursor: after, hasMore: false };

  const end = query.types || query.client ? await endOfScan(manager, after, head) : head;
  const entries = await manager.find(EventLogEntry, {
    where: { position: And(MoreThan(after), LessThanOrEqual(end)), ...entryFilter(query) },
    order: { position: 'ASC' },
    take: limit,
  });
  const { spans, isCut } = planSpans(entries, Number(after), query);
  const found = await readEvents(manager, spans, query);

  const events = found.slice(0, limit);
  let cursor = end;
  if (found.length > limit) cursor = String(events[limit - 1].position);
  else if (isCut || entries.length === limit) cursor = String(spans.at(-1)!.lastPosition);
  return { events: events.map(({ event }) => event), cursor, hasMore: cursor !== head };
}

async function endOfScan(manager: EntityManager, after: string, head: string): Promise<string> {
  const [last] = await manager.find(EventLogEntry, {
    select: { position: true },
    where: { position: And(MoreThan(after), LessThanOrEqual(head)) },
    order: { position: 'ASC' },
    skip: MOST_ENTRIES_SCANNED,
    take: 1,
  });
  return last?.position ?? head;
}

function entryFilter({ types, client }: EventQuery): FindOptionsWhere<EventLogEntry> {
  const where: FindOptionsWhere<EventLogEntry> = {};
  if (client) where.client = Or(Equal(client), IsNull());
  if (types) {
    const ofType = In(types as PaymentEvent['type'][]);
    where.type = types.some((type) => type in NEW_PAYMENTS_BY_TYPE) ? Or(ofType, IsNull()) : ofType;
  }
  return where;
}

/** The part of an entry that is to be read: consecutive row numbers, with consecutive positions. */
interface Span {
  entry: EventLogEntry;
  firstRow: bigint;
  lastRow: bigint;
  lastPosition: number;
}

function planSpans(
  entries: EventLogEntry[],
  after: number,
  { limit, types, client }: EventQuery,
): { spans: Span[]; isCut: boolean } {
  let room = types || client ? MOST_PAYMENTS_SCANNED : limit;
  const spans: Span[] = [];
  for (const entry of entries) {
    if (room === 0) return { spans, isCut: true };
    const unread = Math.min(entry.payments, Number(entry.position) - after);
    const count = Math.min(unread, room);
    const firstRow = BigInt(entry.payment_id) + BigInt(entry.payments - unread);
    const lastPosition = Number(entry.position) - (unread - count);
    spans.push({ entry, firstRow, lastRow: firstRow + BigInt(count - 1), lastPosition });
    if (count < unread) return { spans, isCut: true };
    room -= count;
  }
  return { spans, isCut: false };
}

/** Stops once it has more events than the limit, which is how the caller knows that some were left out. */
async function readEvents(
  manager: EntityManager,
  spans: Span[],
  query: EventQuery,
): Promise<{ position: number; event: PaymentEvent }[]> {
  const changedRows = spans.filter(({ entry }) => entry.type).map(({ firstRow }) => firstRow);
  const changed = new Map<string, Payment>();
  if (changedRows.length > 0) {
    const payments = await selectPayments(manager, `WHERE payment_id IN (${changedRows.join()})`);
    for (const payment of payments) changed.set(payment.payment_id, payment);
  }
  const found: { position: number; event: PaymentEvent }[] = [];
  for (const { entry, firstRow, lastRow, lastPosition } of spans) {
    if (found.length > query.limit) break;
    if (entry.type) {
      const payment = changed.get(entry.payment_id);
      if (payment) found.push({ position: lastPosition, event: changeEvent(entry, payment) });
      continue;
    }
    const payments = await selectPayments(
      manager,
      `FORCE INDEX (PRIMARY) WHERE payment_id BETWEEN ${firstRow} AND ${lastRow} ${paymentFilter(query)}
       ORDER BY payment_id LIMIT ${query.limit + 1 - found.length}`,
    );
    for (const payment of payments) {
      const position = lastPosition - Number(lastRow - BigInt(payment.payment_id));
      found.push({ position, event: newPaymentEvent(payment) });
    }
  }
  return found;
}

function paymentFilter({ types, client }: EventQuery): string {
  const ofTypes = types?.flatMap((type) => NEW_PAYMENTS_BY_TYPE[type] ?? []).join(' OR ');
  return `${client ? `AND client = ${sqlValue(client)}` : ''} ${ofTypes ? `AND (${ofTypes})` : ''}`;
}
