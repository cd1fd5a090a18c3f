import type { MigrationInterface, QueryRunner } from 'typeorm';

/** Received webhooks take their numbers from the head that all commits share. */
export class DropWebhookLogHead1800000008004 implements MigrationInterface {
  readonly name = 'DropWebhookLogHead1800000008004';
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE IF EXISTS webhook_log_head');
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Webhooks cannot be moved back: restore a backup instead'));
  }
}
