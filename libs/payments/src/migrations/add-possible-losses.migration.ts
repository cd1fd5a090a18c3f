import type { MigrationInterface, QueryRunner } from 'typeorm';
import { TABLE_OPTIONS } from '#platform';

export class AddPossibleLosses1800000001500 implements MigrationInterface {
  readonly name = 'AddPossibleLosses1800000001500';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`CREATE TABLE IF NOT EXISTS restore_checks (
      id TINYINT NOT NULL PRIMARY KEY,
      checked_at DATETIME(3) NOT NULL
    ) ${TABLE_OPTIONS}`);
    if (await runner.hasColumn('unreconciled_losses', 'is_certain')) return;
    await runner.query('ALTER TABLE unreconciled_losses ADD COLUMN is_certain BOOLEAN NOT NULL DEFAULT TRUE');
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE unreconciled_losses DROP COLUMN is_certain');
    await runner.query('DROP TABLE restore_checks');
  }
}
