import { randomBytes } from 'node:crypto';
import type { MigrationInterface, QueryRunner } from 'typeorm';
import { alterOnline, TABLE_OPTIONS } from '#platform';

export class KeepCommits1800000005000 implements MigrationInterface {
  readonly name = 'KeepCommits1800000005000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`CREATE TABLE IF NOT EXISTS commit_links (
      position BIGINT NOT NULL PRIMARY KEY,
      previous BIGINT NOT NULL,
      id VARCHAR(32) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
      first_row BIGINT NULL
    ) ${TABLE_OPTIONS}`);
    await runner.query(`CREATE TABLE IF NOT EXISTS suspect_periods (
      id VARCHAR(32) CHARACTER SET ascii COLLATE ascii_general_ci NOT NULL PRIMARY KEY,
      cause ENUM('mysql_went_back', 'redis_lost_data', 'webhooks_lost') NOT NULL,
      provider VARCHAR(32) CHARACTER SET ascii COLLATE ascii_general_ci NULL,
      starts_at DATETIME(3) NOT NULL,
      ends_at DATETIME(3) NOT NULL,
      opened_at DATETIME(3) NOT NULL,
      closed_at DATETIME(3) NULL
    ) ${TABLE_OPTIONS}`);
    if (!(await runner.hasColumn('event_log_head', 'epoch'))) {
      await alterOnline(
        runner,
        `ALTER TABLE event_log_head
           ADD commit_position BIGINT NOT NULL DEFAULT 0,
           ADD previous_position BIGINT NOT NULL DEFAULT 0,
           ADD epoch INT UNSIGNED NOT NULL DEFAULT 0,
           ADD server VARCHAR(320) NOT NULL DEFAULT '',
           ADD sequence_floor INT UNSIGNED NOT NULL DEFAULT 0,
           ADD signing_key CHAR(64) CHARACTER SET ascii NOT NULL DEFAULT ''`,
      );
    }
    await runner.query(`UPDATE event_log_head SET signing_key = ? WHERE signing_key = ''`, [
      randomBytes(32).toString('hex'),
    ]);
    // Received webhooks take their positions from the same row from now on.
    const webhooks = (await runner.hasTable('webhook_log_head'))
      ? '(SELECT position FROM webhook_log_head)'
      : '0';
    await runner.query(
      `UPDATE event_log_head SET commit_position = GREATEST(commit_position, position, ${webhooks})`,
    );
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Commits are never dropped: restore a backup instead'));
  }
}
