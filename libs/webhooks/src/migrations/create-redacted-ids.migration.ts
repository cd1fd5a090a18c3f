import type { MigrationInterface, QueryRunner } from 'typeorm';
import { TABLE_OPTIONS } from '#platform';

export class CreateRedactedIds1800000001320 implements MigrationInterface {
  readonly name = 'CreateRedactedIds1800000001320';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`CREATE TABLE IF NOT EXISTS webhook_redacted_ids (
      id VARCHAR(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
      payment CHAR(44) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
      is_searched TINYINT NOT NULL,
      PRIMARY KEY (id, payment),
      INDEX by_payment (payment)
    ) ${TABLE_OPTIONS}`);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Without these ids, later webhooks would keep erased payers'));
  }
}
