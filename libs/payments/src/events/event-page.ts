// These reads lie between a commit and its webhooks, so they are plain SQL and take few round trips.
import type { EntityManager } from 'typeorm';
import { hydrate, sqlValue } from '#platform';
import { Payment } from '../model/payment.entity.js';
import { selectPayments } from '../model/select-payments.js';
import type { EventLogEntry } from './event-log.entity.js';
import type { PaymentEvent } from './payment-event.js';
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

/** An entry, and the row of its first payment unless that was deleted by hand. */
interface Entry extends Omit<EventLogEntry, 'client'> {
  payment?: Payment;
}

const ENTRY_COLUMNS = ['position', 'payment_id', 'payments', 'type', 'sequence', 'happened_at', 'data'];
const SELECT_ENTRIES = `SELECT p.*, ${ENTRY_COLUMNS.map((name) => `e.${name} AS entry_${name}`).join()}
  FROM event_log e FORCE INDEX (PRIMARY) LEFT JOIN payments p ON p.payment_id = e.payment_id`;

export async function readPage(manager: EntityManager, query: EventQuery): Promise<EventPage> {
  const { after = LOG_START, limit } = query;
  const scan = isFiltered(query) ? await planScan(manager, after) : undefined;
  if (scan && Number(scan.end) <= Number(after)) return { events: [], cursor: after, hasMore: false };

  const entries = await readEntries(manager, query, scan?.end);
  const { spans, isCut } = planSpans(entries.slice(0, limit), Number(after), query);
  const found = await readEvents(manager, spans, query);

  const events = found.slice(0, limit).map(({ event }) => event);
  if (found.length > limit) return { events, cursor: String(found[limit - 1].position), hasMore: true };
  const lastRead = String(spans.at(-1)?.lastPosition ?? after);
  if (isCut || entries.length > limit) return { events, cursor: lastRead, hasMore: true };
  return { events, cursor: scan?.end ?? lastRead, hasMore: scan?.hasMore ?? false };
}

function isFiltered({ types, client }: EventQuery): boolean {
  return Boolean(types || client);
}

/** How far a read with a filter looks, and whether the log goes on after that. */
async function planScan(manager: EntityManager, after: string): Promise<{ end: string; hasMore: boolean }> {
  const [{ head, farthest }] = await manager.query<{ head: string; farthest: string | null }[]>(
    `SELECT position AS head, (SELECT position FROM event_log WHERE position > ${BigInt(after)}
       ORDER BY position LIMIT 1 OFFSET ${MOST_ENTRIES_SCANNED}) AS farthest FROM event_log_head`,
  );
  return { end: farthest ?? head, hasMore: (farthest ?? head) !== head };
}

/** Reads one entry more than the limit, which tells whether the log goes on. */
async function readEntries(manager: EntityManager, query: EventQuery, end?: string): Promise<Entry[]> {
  const { after = LOG_START, limit, types, client } = query;
  const conditions = [`e.position > ${BigInt(after)}`];
  if (end) conditions.push(`e.position <= ${end}`);
  if (client) conditions.push(`(e.client = ${sqlValue(client)} OR e.client IS NULL)`);
  if (types) {
    const wantsNewPayments = types.some((type) => type in NEW_PAYMENTS_BY_TYPE);
    conditions.push(
      `(e.type IN (${sqlValue(types) || 'NULL'}) ${wantsNewPayments ? 'OR e.type IS NULL' : ''})`,
    );
  }
  const rows = await manager.query<Record<string, unknown>[]>(
    `${SELECT_ENTRIES} WHERE ${conditions.join(' AND ')} ORDER BY e.position LIMIT ${limit + 1}`,
  );
  return hydrate(manager, Payment, rows).map((payment, index) => {
    const entry = Object.fromEntries(ENTRY_COLUMNS.map((name) => [name, rows[index][`entry_${name}`]]));
    entry.data &&= JSON.parse(entry.data as string) as unknown;
    if (payment.payment_id !== null) entry.payment = payment;
    return entry as unknown as Entry;
  });
}

/** The part of an entry that is to be read: consecutive row numbers, with consecutive positions. */
interface Span {
  entry: Entry;
  firstRow: bigint;
  lastRow: bigint;
  lastPosition: number;
}

function planSpans(entries: Entry[], after: number, query: EventQuery): { spans: Span[]; isCut: boolean } {
  let room = isFiltered(query) ? MOST_PAYMENTS_SCANNED : query.limit;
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
  const found: { position: number; event: PaymentEvent }[] = [];
  for (const { entry, firstRow, lastRow, lastPosition } of spans) {
    if (found.length > query.limit) break;
    if (entry.type || (entry.payments === 1 && !isFiltered(query))) {
      const { payment } = entry;
      const event = payment && (entry.type ? changeEvent(entry, payment) : newPaymentEvent(payment));
      if (event) found.push({ position: lastPosition, event });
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
