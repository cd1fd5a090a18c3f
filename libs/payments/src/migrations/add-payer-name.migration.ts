import type { MigrationInterface, QueryRunner } from 'typeorm';
import { alterOnline, hasRows } from '#platform';

export class AddPayerName1800000002000 implements MigrationInterface {
  readonly name = 'AddPayerName1800000002000';

  async up(runner: QueryRunner): Promise<void> {
    if (await hasRows(runner, `SHOW COLUMNS FROM payments LIKE 'payer_name'`)) return;
    await alterOnline(runner, 'ALTER TABLE payments ADD payer_name VARCHAR(255) NULL');
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Payments are never dropped: restore a backup instead'));
  }
}
