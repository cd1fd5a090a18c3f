import type { MigrationInterface, QueryRunner } from 'typeorm';
import { TABLE_OPTIONS } from '#platform';

/** Lets subscriptions follow the received webhooks. They start after those that were published when they came. */
export class LogWebhooks1800000001400 implements MigrationInterface {
  readonly name = 'LogWebhooks1800000001400';
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`CREATE TABLE IF NOT EXISTS webhook_log_head (
      id TINYINT NOT NULL PRIMARY KEY,
      position BIGINT NOT NULL
    ) ${TABLE_OPTIONS}`);
    await runner.query('CREATE TABLE IF NOT EXISTS webhook_subscriptions LIKE event_subscriptions');
    await runner.query(
      'REPLACE INTO webhook_log_head (id, position) SELECT 1, COALESCE(MAX(seq), 0) FROM webhook_events',
    );
    await runner.query(
      `REPLACE INTO webhook_subscriptions (queue, position) SELECT '', position FROM webhook_log_head`,
    );
    await runner.query('DROP TABLE IF EXISTS webhook_backlog');
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Webhooks are never dropped: restore a backup instead'));
  }
}
