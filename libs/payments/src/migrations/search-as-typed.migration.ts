import type { MigrationInterface, QueryRunner } from 'typeorm';
import { TABLE_OPTIONS } from '#platform';
import { forEachPartOfPayments } from './sums-steps.js';

/** The index gains terms. A processor writes it again, and until then a search reads the payments. */
export class SearchAsTyped1800000006100 implements MigrationInterface {
  readonly name = 'SearchAsTyped1800000006100';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(
      'DROP TABLE IF EXISTS payment_search_barrier, payment_search_segments, payment_search_captures',
    );
    await runner.query('TRUNCATE payment_search_buckets');
    await runner.query(`CREATE TABLE payment_search_segments (
      segment BIGINT NOT NULL PRIMARY KEY,
      oldest CHAR(19) NULL,
      newest CHAR(19) NULL,
      changes INT NOT NULL DEFAULT 0
    ) ${TABLE_OPTIONS}`);
    await runner.query(`CREATE TABLE payment_search_captures (
      amount DECIMAL(17, 4) NOT NULL,
      payment_id BIGINT NOT NULL,
      PRIMARY KEY (amount, payment_id)
    ) ${TABLE_OPTIONS}`);
    await forEachPartOfPayments(runner, 'Finding partial captures', (isInStep) =>
      runner.query(`INSERT INTO payment_search_captures
        SELECT amount_captured, payment_id FROM payments WHERE ${isInStep('payment_id')} AND amount_captured IS NOT NULL`),
    );
  }

  down(): Promise<void> {
    return Promise.reject(new Error('The indexes cannot go back: restore a backup instead'));
  }
}
