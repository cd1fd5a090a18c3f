import type { MigrationInterface, QueryRunner } from 'typeorm';
import { TABLE_OPTIONS } from '#platform';

export class CreateOperations1800000000200 implements MigrationInterface {
  readonly name = 'CreateOperations1800000000200';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`CREATE TABLE IF NOT EXISTS payment_operations (
      payment_id BIGINT NOT NULL,
      id CHAR(44) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
      kind ENUM('charge', 'capture', 'cancel', 'refund') NOT NULL,
      status ENUM('queued', 'pending', 'succeeded', 'failed', 'needs_review', 'rejected') NOT NULL,
      status_reason VARCHAR(500) NULL,
      amount DECIMAL(17, 4) NULL,
      reason VARCHAR(500) NULL,
      metadata MEDIUMTEXT NULL,
      client VARCHAR(64) NULL,
      operator VARCHAR(64) NULL,
      provider_id VARBINARY(255) NULL,
      created_at DATETIME(3) NOT NULL,
      updated_at DATETIME(3) NOT NULL,
      started_at DATETIME(3) NULL,
      acknowledged_at DATETIME(3) NULL,
      PRIMARY KEY (payment_id, id),
      INDEX by_id (id),
      INDEX by_status (kind, status, created_at)
    ) ${TABLE_OPTIONS}`);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Refunds are never dropped: restore a backup instead'));
  }
}
