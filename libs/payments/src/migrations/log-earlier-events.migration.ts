import type { MigrationInterface, QueryRunner } from 'typeorm';
import { hasRows, reportProgress } from '#platform';
import { statusChangesSql } from './status-changes.js';

const ROWS_PER_STEP = 10_000;

/**
 * Fills the log with the events of the payments that are stored already, so that readers and replays get the
 * past. Subscriptions start after them, since those events were published when they happened.
 */
export class LogEarlierEvents1800000000310 implements MigrationInterface {
  readonly name = 'LogEarlierEvents1800000000310';

  async up(runner: QueryRunner): Promise<void> {
    // That row is written last, so without it the log holds only the work of an interrupted run.
    if (await hasRows(runner, `SELECT 1 FROM event_subscriptions WHERE queue = ''`)) return;
    await runner.query('DELETE FROM event_log');
    const [{ lowest, highest, now }] = (await runner.query(
      `SELECT MIN(payment_id) AS lowest, MAX(payment_id) AS highest,
         CAST(UNIX_TIMESTAMP(NOW(6)) * 1000000 AS SIGNED) AS now FROM payments`,
    )) as { lowest: string | null; highest: string; now: string }[];

    let position = lowest === null ? 0 : Number(now);
    for (let first = lowest; first !== null;) {
      const share = (Number(first) - Number(lowest)) / (Number(highest) - Number(lowest) + 1);
      reportProgress(runner, `Logging the events of earlier payments: ${Math.floor(100 * share)}%`);
      const [{ last, next }] = (await runner.query(
        `SELECT
           (SELECT MAX(payment_id) FROM payments WHERE payment_id < ${first} + ${ROWS_PER_STEP}) AS last,
           (SELECT MIN(payment_id) FROM payments WHERE payment_id >= ${first} + ${ROWS_PER_STEP}) AS next`,
      )) as { last: string; next: string | null }[];
      const payments = Number(BigInt(last) - BigInt(first)) + 1;
      position += payments;
      await runner.query(
        `INSERT INTO event_log (position, payment_id, payments, client) VALUES (${position}, ${first}, ${payments}, 'default')`,
      );
      position += await logStatusChanges(runner, first, last, position);
      first = next;
    }
    await runner.query(`UPDATE event_log_head SET position = ${position}`);
    await runner.query(`INSERT INTO event_subscriptions (queue, position) VALUES ('', ${position})`);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Events are never dropped: restore a backup instead'));
  }
}

/** Resolves to the number of events, which take the positions that follow `after`. */
async function logStatusChanges(
  runner: QueryRunner,
  first: string,
  last: string,
  after: number,
): Promise<number> {
  const { affectedRows } = (await runner.query(
    `INSERT INTO event_log (position, payment_id, client, type, sequence, happened_at, data)
     SELECT ${after} + ROW_NUMBER() OVER (ORDER BY payment_id, sequence), changes.*
     FROM (${statusChangesSql(first, last)}) AS changes`,
  )) as { affectedRows: number };
  return affectedRows;
}
