import type { MigrationInterface, QueryRunner } from 'typeorm';
import { alterOnline } from '#platform';

export class AddWebhookQuery1800000000401 implements MigrationInterface {
  readonly name = 'AddWebhookQuery1800000000401';
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    if (await runner.hasColumn('webhook_events', 'query')) return;
    await alterOnline(
      runner,
      'ALTER TABLE webhook_events ADD COLUMN query TEXT NULL, ADD COLUMN redacted_at DATETIME(3) NULL',
    );
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Webhooks are never dropped: restore a backup instead'));
  }
}
