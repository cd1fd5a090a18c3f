import type { MigrationInterface, QueryRunner } from 'typeorm';
import { statusChangesSql } from './status-changes.js';

const NEXT_POSITION = '(SELECT commit_position FROM event_log_head) + ROW_NUMBER() OVER';
const MOVE_HEAD = `UPDATE event_log_head SET
  position = GREATEST(position, (SELECT COALESCE(MAX(position), 0) FROM event_log)),
  commit_position = GREATEST(commit_position, position)`;

/**
 * A processor of release 0.1 could go on running beside 0.2, and wrote no events. It left a mark in `payment_totals`
 * on each day that it changed, until a processor of 0.2 had logged that day's events. This logs what is left.
 */
export class LogMissingEvents1800000005005 implements MigrationInterface {
  readonly name = 'LogMissingEvents1800000005005';

  async up(runner: QueryRunner): Promise<void> {
    if (!(await runner.hasColumn('payment_totals', 'changed_at'))) return;
    const [{ first, last }] = (await runner.query(
      `SELECT MIN(payment_id) AS first, MAX(payment_id) AS last FROM payments
       WHERE payment_date >= (SELECT MIN(day) FROM payment_totals WHERE changed_at IS NOT NULL)`,
    )) as { first: string | null; last: string }[];
    if (first === null) return;
    for (const statement of [
      MOVE_HEAD,
      `INSERT INTO event_log (position, payment_id, client)
       SELECT ${NEXT_POSITION} (ORDER BY payment_id), payment_id, client FROM payments AS p
       WHERE payment_id BETWEEN ${first} AND ${last} AND payment_id >= COALESCE(
         (SELECT e.payment_id + e.payments FROM event_log AS e WHERE e.type IS NULL AND e.payment_id <= p.payment_id
          ORDER BY e.payment_id DESC LIMIT 1), 0)`,
      MOVE_HEAD,
      `INSERT INTO event_log (position, payment_id, client, type, sequence, happened_at, data)
       SELECT ${NEXT_POSITION} (ORDER BY changes.payment_id, changes.sequence), changes.*
       FROM (${statusChangesSql(first, last)}) AS changes
       LEFT JOIN event_log AS logged ON logged.payment_id = changes.payment_id AND logged.sequence = changes.sequence
       WHERE logged.position IS NULL`,
      MOVE_HEAD,
    ]) {
      await runner.query(statement);
    }
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Events are never dropped: restore a backup instead'));
  }
}
