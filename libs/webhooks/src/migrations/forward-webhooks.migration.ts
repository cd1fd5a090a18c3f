import type { MigrationInterface, QueryRunner } from 'typeorm';
import { alterOnline } from '#platform';

export class ForwardWebhooks1800000008003 implements MigrationInterface {
  readonly name = 'ForwardWebhooks1800000008003';
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    if (await runner.hasColumn('outbound_endpoints', 'webhook_topics')) return;
    await alterOnline(
      runner,
      'ALTER TABLE outbound_endpoints ADD webhook_topics TEXT NULL, ADD webhook_cursor BIGINT NOT NULL DEFAULT 0',
    );
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Endpoints cannot be moved back: restore a backup instead'));
  }
}
