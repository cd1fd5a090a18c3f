import type { MigrationInterface, QueryRunner } from 'typeorm';
import { alterOnline } from '#platform';

export class AddRedactedIdShapes1800000008002 implements MigrationInterface {
  readonly name = 'AddRedactedIdShapes1800000008002';
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    if (!(await runner.hasColumn('webhook_redacted_ids', 'shape'))) {
      await alterOnline(
        runner,
        `ALTER TABLE webhook_redacted_ids ADD shape VARCHAR(12) NOT NULL DEFAULT '', ADD INDEX by_shape (shape)`,
      );
    }
    await runner.query(`UPDATE webhook_redacted_ids
      SET shape = CONCAT(COALESCE(REGEXP_SUBSTR(id, '^[a-z]{2,5}_'), ''), CHAR_LENGTH(id))`);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Without the shapes, later webhooks would keep erased payers'));
  }
}
