import type { MigrationInterface, QueryRunner } from 'typeorm';
import { alterOnline, hasRows, reportProgress } from '#platform';

const ROWS_PER_STEP = 20_000;

/**
 * Gives each charge a row, and each open operation a due time. They all start at turn 0, for which a message that
 * waits in Redis is the prompt. Each step can be repeated after a crash.
 */
export class ScheduleOperations1800000003000 implements MigrationInterface {
  readonly name = 'ScheduleOperations1800000003000';

  async up(runner: QueryRunner): Promise<void> {
    if (!(await hasRows(runner, `SHOW COLUMNS FROM payment_operations LIKE 'due_at'`))) {
      await alterOnline(
        runner,
        `ALTER TABLE payment_operations
           ADD provider VARCHAR(32) CHARACTER SET ascii NULL,
           ADD due_at DATETIME(3) NULL,
           ADD turn INT UNSIGNED NOT NULL DEFAULT 0,
           ADD doubt ENUM('restored', 'resent') NULL,
           ADD INDEX by_due_time (provider, due_at)`,
      );
    }
    const [{ last }] = (await runner.query('SELECT MAX(payment_id) AS last FROM payments')) as {
      last: string;
    }[];
    for (let first = 0; last !== null && first <= Number(last); first += ROWS_PER_STEP) {
      const [{ next }] = (await runner.query(
        `SELECT MIN(payment_id) AS next FROM payments WHERE payment_id >= ${first}`,
      )) as { next: string }[];
      first = Number(next);
      reportProgress(runner, `Giving each charge its row: ${Math.floor((100 * first) / Number(last))}%`);
      await scheduleRows(runner, `p.payment_id >= ${first} AND p.payment_id < ${first + ROWS_PER_STEP}`);
    }
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Operations are never dropped: restore a backup instead'));
  }
}

async function scheduleRows(runner: QueryRunner, range: string): Promise<void> {
  const acceptedAt = 'COALESCE(p.accepted_at, p.payment_date)';
  await runner.query(
    `INSERT INTO payment_operations (payment_id, id, kind, status, created_at, updated_at, started_at)
     SELECT p.payment_id, CONCAT('pay_', LOWER(HEX(p.id))), 'charge',
       CASE WHEN p.status IN ('pending', 'requires_action', 'authorized') THEN 'pending'
         WHEN p.status = 'succeeded' THEN 'succeeded' WHEN p.status = 'needs_review' THEN 'needs_review'
         ELSE 'failed' END,
       ${acceptedAt}, COALESCE(p.updated_at, ${acceptedAt}), p.charge_started_at
     FROM payments p WHERE ${range} AND p.provider IS NOT NULL AND p.status <> 'rejected'
     ON DUPLICATE KEY UPDATE status = VALUES(status), started_at = VALUES(started_at)`,
  );
  await runner.query(
    `UPDATE payments p JOIN payment_operations o ON o.payment_id = p.payment_id
     SET o.provider = p.provider, o.due_at = IF(o.status = 'pending', o.created_at, NULL)
     WHERE ${range} AND p.provider IS NOT NULL`,
  );
}
