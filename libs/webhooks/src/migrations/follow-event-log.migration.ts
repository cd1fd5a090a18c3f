import type { MigrationInterface, QueryRunner } from 'typeorm';
import { alterOnline } from '#platform';

const TABLE_OPTIONS = 'ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin';

/** Gives each endpoint a cursor in the event log, headers, a rate limit and any number of old secrets. */
export class FollowEventLog1800000000402 implements MigrationInterface {
  readonly name = 'FollowEventLog1800000000402';
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`CREATE TABLE IF NOT EXISTS webhook_tasks (
      seq BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
      kind VARCHAR(16) NOT NULL,
      state TEXT NOT NULL) ${TABLE_OPTIONS}`);
    await runner.query(`CREATE TABLE IF NOT EXISTS webhook_backlog (
      queue VARCHAR(512) NOT NULL,
      webhook BIGINT NOT NULL,
      PRIMARY KEY (queue, webhook)) ${TABLE_OPTIONS}`);

    // Without the column `turn`, a processor of the first release stops sending. It would send empty bodies.
    if (await runner.hasColumn('outbound_endpoints', 'turn')) {
      await alterOnline(
        runner,
        `ALTER TABLE outbound_endpoints
          CHANGE turn next_run BIGINT NOT NULL DEFAULT 0,
          ADD old_secrets TEXT NULL,
          ADD headers BLOB NULL,
          ADD header_names TEXT NULL,
          ADD event_cursor BIGINT NOT NULL DEFAULT 0,
          ADD paused_until DATETIME(3) NULL,
          ADD rate_limit DOUBLE NULL`,
      );
    }
    if (!(await runner.hasColumn('outbound_endpoints', 'previous_secret'))) return;

    await runner.query('UPDATE outbound_endpoints SET event_cursor = (SELECT position FROM event_log_head)');
    const rotated = (await runner.query(
      `SELECT seq, previous_secret AS sealed, previous_secret_expires_at AS expiry
       FROM outbound_endpoints WHERE previous_secret IS NOT NULL`,
    )) as { seq: number; sealed: Buffer; expiry: Date }[];
    for (const { seq, sealed, expiry } of rotated) {
      const secrets = JSON.stringify([{ sealed: sealed.toString('base64'), expiresAt: expiry.getTime() }]);
      await runner.query('UPDATE outbound_endpoints SET old_secrets = ? WHERE seq = ?', [secrets, seq]);
    }
    await alterOnline(
      runner,
      'ALTER TABLE outbound_endpoints DROP previous_secret, DROP previous_secret_expires_at',
    );
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Endpoints cannot be moved back: restore a backup instead'));
  }
}
