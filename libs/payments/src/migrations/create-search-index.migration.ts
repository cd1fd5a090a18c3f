import type { MigrationInterface, QueryRunner } from 'typeorm';
import { alterOnline, hasRows, TABLE_OPTIONS } from '#platform';

/** The tables start empty. A processor fills them, and until then a search reads the payments themselves. */
export class CreateSearchIndex1800000000310 implements MigrationInterface {
  readonly name = 'CreateSearchIndex1800000000310';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`CREATE TABLE IF NOT EXISTS payment_search_barrier (
      id TINYINT NOT NULL PRIMARY KEY
    ) ${TABLE_OPTIONS}`);
    await runner.query('REPLACE INTO payment_search_barrier VALUES (1)');
    await runner.query(`CREATE TABLE IF NOT EXISTS payment_search_segments (
      segment BIGINT NOT NULL PRIMARY KEY,
      oldest CHAR(19) NULL,
      newest CHAR(19) NULL,
      erasures INT NOT NULL DEFAULT 0
    ) ${TABLE_OPTIONS}`);
    await runner.query(`CREATE TABLE IF NOT EXISTS payment_search_buckets (
      bucket INT NOT NULL,
      segment BIGINT NOT NULL,
      postings MEDIUMTEXT NOT NULL,
      PRIMARY KEY (bucket, segment)
    ) ${TABLE_OPTIONS}`);
    // The search index takes the place of these two, which every insert had to write.
    if (await hasRows(runner, `SHOW INDEX FROM payments WHERE Key_name = 'by_mode'`)) {
      await alterOnline(runner, 'ALTER TABLE payments DROP INDEX by_mode, DROP INDEX by_reference');
    }
  }

  down(): Promise<void> {
    return Promise.reject(new Error('The indexes cannot go back: restore a backup instead'));
  }
}
