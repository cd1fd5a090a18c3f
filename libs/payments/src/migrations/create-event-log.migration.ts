import type { MigrationInterface, QueryRunner } from 'typeorm';
import { TABLE_OPTIONS } from '#platform';

export class CreateEventLog1800000000110 implements MigrationInterface {
  readonly name = 'CreateEventLog1800000000110';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`CREATE TABLE IF NOT EXISTS event_log (
      position BIGINT NOT NULL,
      payment_id BIGINT NOT NULL,
      payments INT UNSIGNED NOT NULL DEFAULT 1,
      client VARCHAR(64) CHARACTER SET ascii NULL,
      type VARCHAR(64) CHARACTER SET ascii NULL,
      sequence INT UNSIGNED NOT NULL DEFAULT 0,
      happened_at DATETIME(3) NULL,
      data MEDIUMTEXT NULL,
      PRIMARY KEY (position),
      INDEX by_payment (payment_id)
    ) ${TABLE_OPTIONS}`);
    await runner.query(`CREATE TABLE IF NOT EXISTS event_log_head (
      id TINYINT NOT NULL PRIMARY KEY,
      position BIGINT NOT NULL
    ) ${TABLE_OPTIONS}`);
    await runner.query(`CREATE TABLE IF NOT EXISTS event_subscriptions (
      queue VARBINARY(512) NOT NULL PRIMARY KEY,
      position BIGINT NOT NULL,
      binding TEXT NULL
    ) ${TABLE_OPTIONS}`);
    await runner.query(
      'INSERT INTO event_log_head (id, position) VALUES (1, 0) ON DUPLICATE KEY UPDATE id = id',
    );
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Events are never dropped: restore a backup instead'));
  }
}
