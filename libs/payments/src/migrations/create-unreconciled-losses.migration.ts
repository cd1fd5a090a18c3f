import type { MigrationInterface, QueryRunner } from 'typeorm';
import { TABLE_OPTIONS } from '#platform';

export class CreateUnreconciledLosses1800000001200 implements MigrationInterface {
  readonly name = 'CreateUnreconciledLosses1800000001200';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`CREATE TABLE IF NOT EXISTS unreconciled_losses (
      provider VARCHAR(32) CHARACTER SET ascii COLLATE ascii_general_ci NOT NULL,
      starts_at DATETIME(3) NOT NULL,
      ends_at DATETIME(3) NOT NULL,
      PRIMARY KEY (provider, starts_at, ends_at)
    ) ${TABLE_OPTIONS}`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE unreconciled_losses');
  }
}
