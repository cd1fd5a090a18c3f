import type { MigrationInterface, QueryRunner } from 'typeorm';
import { TABLE_OPTIONS } from '#platform';

export class CreateProviderAccounts1800000004000 implements MigrationInterface {
  readonly name = 'CreateProviderAccounts1800000004000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`CREATE TABLE IF NOT EXISTS provider_accounts (
      name VARCHAR(32) CHARACTER SET ascii COLLATE ascii_general_ci NOT NULL,
      livemode TINYINT NULL,
      account VARCHAR(255) NULL,
      PRIMARY KEY (name)
    ) ${TABLE_OPTIONS}`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE provider_accounts');
  }
}
