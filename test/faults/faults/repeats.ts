import assert from 'node:assert/strict';
import { PAYMENTS_QUEUE } from '#topology';
import { until } from '../../support/until.js';
import { type FaultContext, WAIT_LIMIT_MS, within } from './fault.js';

export const INSERT = /INSERT INTO payments \(/;

export interface LoggedStatement {
  connection: string;
  sql: string;
}

interface Execution {
  rolledBack: boolean;
}

/** How many payments were sent to MySQL, and why some were sent again. */
export interface Repeats {
  payments: number;
  /** The transport handed the payment out again. */
  redeliveries: number;
  /** Its client sent it again. A gateway that has not seen its row yet queues it again, in case the row was lost. */
  resends: number;
  /** Its transaction was rolled back, as when another payment in it had a row already. */
  retries: number;
}

/** Counts, in MySQL's own log, the payments that were sent to it more than once while `work` ran. */
export async function countRepeats(
  { deployment: { database, queues }, load }: FaultContext,
  work: () => Promise<void>,
): Promise<Repeats> {
  // What earlier faults have left to redeliver is not this one's doing, and what this one leaves is.
  const untilIdle = async () => {
    await within(load.stop(), 'the clients to get their answers');
    const isIdle = () =>
      queues.inspector.untilIdle(PAYMENTS_QUEUE, { includeDelayed: true }).then(() => true);
    await until(isIdle, { timeout: WAIT_LIMIT_MS });
  };
  const { repeatsRequests } = load;
  let firstSample: number;
  try {
    await untilIdle();
    firstSample = load.history.payments.length;
    await database.query('TRUNCATE mysql.general_log');
    await database.query('SET GLOBAL general_log = ON');
    // A kill that met only payments which a client has repeated would show no redelivery.
    load.repeatsRequests = false;
    load.start();
    await work();
    await untilIdle();
    await database.query('SET GLOBAL general_log = OFF');
  } finally {
    load.repeatsRequests = repeatsRequests;
    load.start();
  }
  const rows = await database.query('SELECT thread_id, argument FROM mysql.general_log');
  const attempts = new Map<string, number>();
  for (const operation of new Set(load.history.payments.slice(firstSample))) {
    for (const id of operation.ids ?? []) attempts.set(id.slice('pay_'.length), operation.attempts);
  }
  const log = rows.map((row) => ({ connection: String(row.thread_id), sql: String(row.argument) }));
  const repeats = classifyRepeats(log, attempts);
  assert(repeats.payments > 0, 'MySQL logged no payment');
  return repeats;
}

/** `attempts` says how often a client sent each payment, by its id without the prefix. */
export function classifyRepeats(log: LoggedStatement[], attempts: Map<string, number>): Repeats {
  const counts = { redeliveries: 0, resends: 0, retries: 0 };
  const lastOnConnection = new Map<string, Execution>();
  const lastInsertOf = new Map<string, Execution>();
  for (const { connection, sql } of log) {
    const previous = lastOnConnection.get(connection);
    if (previous && sql === 'ROLLBACK') previous.rolledBack = true;
    // MySQL may log a transaction's statements one by one, and a deadlock can undo it at any of them.
    if (/^\s*(COMMIT|ROLLBACK|START TRANSACTION)/.test(sql)) lastOnConnection.delete(connection);
    if (!INSERT.test(sql)) continue;
    const execution = { rolledBack: false };
    lastOnConnection.set(connection, execution);
    // Some text is sent as hex too, so not every match is an id. A charge's id is in its operation's row as well.
    for (const id of [...new Set(sql.match(/[0-9a-f]{40}/g))].filter((hex) => attempts.has(hex))) {
      const earlier = lastInsertOf.get(id);
      if (earlier?.rolledBack) counts.retries++;
      else if (earlier) counts[attempts.get(id)! > 1 ? 'resends' : 'redeliveries']++;
      lastInsertOf.set(id, execution);
    }
  }
  return { payments: lastInsertOf.size, ...counts };
}
