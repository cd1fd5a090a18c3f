import type { MigrationInterface, QueryRunner } from 'typeorm';

const TABLE_OPTIONS =
  'ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_general_ci';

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
      oldest BIGINT NULL,
      newest BIGINT NULL,
      erasures INT NOT NULL DEFAULT 0
    ) ${TABLE_OPTIONS}`);
    await runner.query(`CREATE TABLE IF NOT EXISTS payment_search_buckets (
      bucket INT NOT NULL,
      segment BIGINT NOT NULL,
      postings MEDIUMTEXT NOT NULL,
      PRIMARY KEY (bucket, segment),
      INDEX by_segment (segment)
    ) ${TABLE_OPTIONS}`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE payment_search_buckets, payment_search_segments, payment_search_barrier');
  }
}
