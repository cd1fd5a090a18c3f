import type { MigrationInterface, QueryRunner } from 'typeorm';
import { alterOnline, hasRows, isDuplicateKey, reportProgress } from '#platform';

const CHANGES = `
  MODIFY status ENUM('recorded', 'pending', 'succeeded', 'failed', 'needs_review',
    'authorized', 'requires_action', 'canceled', 'rejected') NOT NULL DEFAULT 'recorded',
  ADD client VARCHAR(64) CHARACTER SET ascii NOT NULL DEFAULT 'default',
  ADD capture ENUM('automatic', 'manual') NOT NULL DEFAULT 'automatic',
  ADD return_url TEXT NULL,
  ADD next_action TEXT NULL,
  ADD amount_captured DECIMAL(17, 4) NULL,
  ADD amount_refunded DECIMAL(17, 4) NOT NULL DEFAULT 0,
  ADD dispute TEXT NULL,
  ADD updated_at DATETIME(3) NULL,
  ADD redacted_at DATETIME(3) NULL,
  ADD accepted_at DATETIME NULL,
  ADD key_conflict VARCHAR(16) CHARACTER SET ascii NOT NULL DEFAULT ''`;

const MOST_INDEX_TRIES = 5;

/**
 * Adds the columns of a payment's later life, and lets the database hold each idempotency key. No step rebuilds
 * the table or blocks a writer, and each can be repeated after a crash.
 */
export class ExtendPayments1800000000100 implements MigrationInterface {
  readonly name = 'ExtendPayments1800000000100';

  async up(runner: QueryRunner): Promise<void> {
    if (!(await hasRows(runner, `SHOW COLUMNS FROM payments LIKE 'key_conflict'`))) {
      await alterOnline(runner, `ALTER TABLE payments ${CHANGES}`);
    }
    if (!(await hasIndex(runner, 'by_key'))) await addKeyIndex(runner);
    if (await hasIndex(runner, 'by_id')) await alterOnline(runner, 'ALTER TABLE payments DROP INDEX by_id');
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Payments are never dropped: restore a backup instead'));
  }
}

function hasIndex(runner: QueryRunner, name: string): Promise<boolean> {
  return hasRows(runner, `SHOW INDEX FROM payments WHERE Key_name = '${name}'`);
}

/** A running replica may store a second payment under a key while the index is built, so that is tried again. */
async function addKeyIndex(runner: QueryRunner): Promise<void> {
  for (let tries = 1; ; tries++) {
    await markSharedKeys(runner);
    reportProgress(runner, 'Indexing the idempotency keys');
    try {
      return await alterOnline(
        runner,
        'ALTER TABLE payments ADD UNIQUE INDEX by_key (id(12), key_conflict), LOCK = NONE',
      );
    } catch (error) {
      if (!isDuplicateKey(error) || tries === MOST_INDEX_TRIES) throw error;
    }
  }
}

/** Where several payments were stored under one key, all stay as they are, and the key names the first. */
async function markSharedKeys(runner: QueryRunner): Promise<void> {
  // Ids are hashes, so their first byte cuts the table into even parts.
  const parts = 256;
  for (let part = 0; part < parts; part++) {
    reportProgress(runner, `Looking for keys with several payments: ${Math.floor((100 * part) / parts)}%`);
    const byte = part.toString(16).padStart(2, '0');
    const shared = (await runner.query(
      `SELECT HEX(LEFT(id, 12)) AS key_hash, MIN(payment_id) AS first_row FROM payments FORCE INDEX (by_id)
       WHERE ${startsWith(byte)} GROUP BY key_hash HAVING COUNT(*) > 1`,
    )) as { key_hash: string; first_row: string }[];
    for (const { key_hash, first_row } of shared) {
      await runner.query(
        `UPDATE payments SET key_conflict = IF(payment_id = ${first_row}, '', LOWER(HEX(RIGHT(id, 8))))
         WHERE ${startsWith(key_hash)}`,
      );
    }
  }
}

function startsWith(digits: string): string {
  return `id BETWEEN x'${digits.padEnd(40, '0')}' AND x'${digits.padEnd(40, 'f')}'`;
}
