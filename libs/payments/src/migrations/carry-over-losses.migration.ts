import type { MigrationInterface, QueryRunner } from 'typeorm';
import { withQueues } from '#platform';

const CAUSE = `IF(is_certain, 'mysql_went_back', 'redis_lost_data')`;

/** Release 0.2 recorded a loss in `unreconciled_losses`, and its notice in Redis. Both become suspect periods. */
export class CarryOverLosses1800000005020 implements MigrationInterface {
  readonly name = 'CarryOverLosses1800000005020';

  async up(runner: QueryRunner): Promise<void> {
    const insert = 'INSERT INTO suspect_periods (id, cause, provider, starts_at, ends_at, opened_at)';
    const ifNew = 'ON DUPLICATE KEY UPDATE id = id';
    if (await runner.hasTable('unreconciled_losses')) {
      await runner.query(
        `${insert} SELECT CONCAT('sp_', LEFT(SHA2(CONCAT(provider, starts_at, ends_at), 256), 12)), ${CAUSE}, provider,
           starts_at, ends_at, LEAST(ends_at, NOW(3)) FROM unreconciled_losses ${ifNew}`,
      );
    }
    await withQueues(runner, async (queue) => {
      const key = queue.key('paybelt:mysql-state');
      const [text, dismissed] = await queue.command<(string | null)[]>(
        key,
        'HMGET',
        key,
        'notice',
        'dismissed',
      );
      if (text && text !== dismissed) {
        const { last_kept_at, lost_until, noticed_at } = JSON.parse(text) as Record<string, string | null>;
        const times = [last_kept_at, lost_until, noticed_at].map((time) => new Date(time ?? 0));
        await runner.query(
          `${insert} VALUES ('sp_notice', 'mysql_went_back', NULL, ?, ?, ?) ${ifNew}`,
          times,
        );
      }
      await queue.command(key, 'DEL', key);
    });
    await runner.query('DROP TABLE IF EXISTS unreconciled_losses, restore_checks');
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Suspect periods are never dropped: restore a backup instead'));
  }
}
