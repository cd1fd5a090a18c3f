import type { MigrationInterface, QueryRunner } from 'typeorm';
import { alterOnline, hasRows, TABLE_OPTIONS } from '#platform';

export class AddCheckout1800000003100 implements MigrationInterface {
  readonly name = 'AddCheckout1800000003100';

  async up(runner: QueryRunner): Promise<void> {
    if (!(await hasRows(runner, `SHOW COLUMNS FROM payments LIKE 'order_ref'`))) {
      await alterOnline(
        runner,
        `ALTER TABLE payments
           ADD order_ref VARCHAR(255) NULL,
           ADD checkout ENUM('hosted', 'embedded') NULL,
           ADD cancel_url TEXT NULL,
           ADD expires_in INT UNSIGNED NULL,
           ADD save_payment_method TINYINT NULL,
           ADD saved_payment_method VARCHAR(255) NULL,
           ADD customer VARCHAR(255) NULL,
           ADD provider_options TEXT NULL,
           ADD provider_data TEXT NULL,
           ADD livemode TINYINT NULL`,
      );
    }
    await alterOnline(
      runner,
      `ALTER TABLE payment_operations MODIFY kind ENUM('charge', 'capture', 'cancel', 'refund', 'complete') NOT NULL`,
    );
    await runner.query(`CREATE TABLE IF NOT EXISTS order_attempts (
      order_key BINARY(16) NOT NULL,
      attempt INT UNSIGNED NOT NULL,
      payment_id BIGINT NOT NULL,
      succeeded_late TINYINT NOT NULL DEFAULT 0,
      PRIMARY KEY (order_key, attempt),
      INDEX by_late_success (succeeded_late)
    ) ${TABLE_OPTIONS}`);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Payments are never dropped: restore a backup instead'));
  }
}
