import type { MigrationInterface, QueryRunner } from 'typeorm';
import { alterOnline } from '#platform';

const TABLES = ['event_subscriptions', 'webhook_subscriptions'];

/** `sent` starts at 0, and the publisher's first pass raises it to the marks that Redis has. */
export class AddSentCursors1800000005030 implements MigrationInterface {
  readonly name = 'AddSentCursors1800000005030';

  async up(runner: QueryRunner): Promise<void> {
    for (const table of TABLES) {
      if (!(await runner.hasTable(table)) || (await runner.hasColumn(table, 'sent'))) continue;
      await alterOnline(
        runner,
        `ALTER TABLE ${table} ADD sent BIGINT NOT NULL DEFAULT 0, ADD checkpoint BIGINT NULL,
           ADD checkpoint_at DATETIME(3) NULL`,
      );
    }
  }

  async down(runner: QueryRunner): Promise<void> {
    for (const table of TABLES) {
      await runner.query(`ALTER TABLE ${table} DROP sent, DROP checkpoint, DROP checkpoint_at`);
    }
  }
}
