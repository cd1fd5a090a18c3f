import type { MigrationInterface, QueryRunner } from 'typeorm';
import { TABLE_OPTIONS } from '#platform';

export class AddDailyRuns1800000005010 implements MigrationInterface {
  readonly name = 'AddDailyRuns1800000005010';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`CREATE TABLE IF NOT EXISTS reconciliations (
      provider VARCHAR(32) CHARACTER SET ascii COLLATE ascii_general_ci NOT NULL,
      starts_at DATETIME(3) NOT NULL,
      ends_at DATETIME(3) NOT NULL,
      due_at DATETIME(3) NULL,
      differences INT UNSIGNED NOT NULL DEFAULT 0,
      has_failed BOOLEAN NOT NULL DEFAULT FALSE,
      PRIMARY KEY (provider, starts_at)
    ) ${TABLE_OPTIONS}`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE reconciliations');
  }
}
