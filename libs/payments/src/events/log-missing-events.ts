import { Between, type EntityManager, IsNull } from 'typeorm';
import { type Database, insertSql, sqlValue, exclusively } from '#platform';
import { COUNTED_STATUSES } from '../model/payment-sql.js';
import { EventLogEntry } from './event-log.entity.js';
import { takePositions } from './event-log.js';
import { statusChangesSql } from './status-changes.js';

/** No entry covers more rows than this either. */
const ROWS_PER_STEP = 10_000n;
const LOCK = { name: 'missing-events', waitSeconds: 10 };

type NewEntry = Partial<EventLogEntry> & { payments: number };

/** Logs the events that the payments of one UTC day have had, and that the log lacks. The day is `YYYY-MM-DD`. */
export async function logMissingEvents(database: Database, day: string): Promise<void> {
  const [{ lowest, highest }] = await database.query<{ lowest: string | null; highest: string }[]>(
    `SELECT MIN(payment_id) AS lowest, MAX(payment_id) AS highest FROM payments FORCE INDEX (by_status)
     WHERE status IN (${sqlValue(COUNTED_STATUSES)}) AND payment_date >= ? AND payment_date < ? + INTERVAL 1 DAY`,
    [day, day],
  );
  if (lowest === null) return;
  for (let first = BigInt(lowest); first <= BigInt(highest); first += ROWS_PER_STEP) {
    const hasRun = await database.run((manager) =>
      exclusively(manager, LOCK, () => logRows(manager, first, first + ROWS_PER_STEP - 1n)),
    );
    if (!hasRun) throw new Error('Another processor is still logging missing events');
  }
}

async function logRows(manager: EntityManager, first: bigint, last: bigint): Promise<void> {
  // The changes are read first, so that none is logged before the event that starts its payment.
  const changes = await missingChanges(manager, first, last);
  const entries = [...(await missingPayments(manager, first, last)), ...changes];
  if (entries.length === 0) return;
  let count = 0;
  const ends = entries.map(({ payments }) => (count += payments));
  const position = (index: number): string => `LAST_INSERT_ID() - ${count - ends[index]}`;
  const insert = insertSql<EventLogEntry>(EventLogEntry, entries, { position });
  await manager.query(`START TRANSACTION; ${takePositions(count)}; ${insert}; COMMIT`);
}

/** An entry for each run of consecutive rows that no entry covers. A gap may be a row that is not committed yet. */
async function missingPayments(manager: EntityManager, first: bigint, last: bigint): Promise<NewEntry[]> {
  const rows = await manager.query<{ payment_id: string }[]>(
    `SELECT payment_id FROM payments WHERE payment_id BETWEEN ${first} AND ${last} ORDER BY payment_id`,
  );
  // The log is read second, since a row that has an entry is committed together with it.
  const logged = await manager.find(EventLogEntry, {
    select: { position: true, payment_id: true, payments: true },
    where: { type: IsNull(), payment_id: Between(String(first - ROWS_PER_STEP), String(last)) },
    order: { payment_id: 'ASC' },
  });
  const runs: NewEntry[] = [];
  let next = 0;
  for (const { payment_id } of rows) {
    const row = BigInt(payment_id);
    while (next < logged.length && endOf(logged[next]) <= row) next++;
    if (next < logged.length && BigInt(logged[next].payment_id) <= row) continue;
    const run = runs.at(-1);
    if (run && endOf(run) === row) run.payments++;
    else runs.push({ payment_id, payments: 1, client: null });
  }
  return runs;
}

async function missingChanges(manager: EntityManager, first: bigint, last: bigint): Promise<NewEntry[]> {
  const rows = await manager.query<(Omit<EventLogEntry, 'data'> & { data: string })[]>(
    `SELECT changes.* FROM (${statusChangesSql(first, last)}) AS changes
     LEFT JOIN event_log AS logged ON logged.payment_id = changes.payment_id AND logged.sequence = changes.sequence
     WHERE logged.position IS NULL ORDER BY changes.payment_id, changes.sequence`,
  );
  return rows.map((row) => ({ ...row, payments: 1, data: JSON.parse(row.data) as EventLogEntry['data'] }));
}

/** The row after the last that the entry covers. */
function endOf({ payment_id, payments }: NewEntry): bigint {
  return BigInt(payment_id!) + BigInt(payments);
}
