import { setTimeout as sleep } from 'node:timers/promises';
import type { QueryRunner } from 'typeorm';
import { RedisQueueClient } from '#queue';
import { queueConnection } from '../queue/connection.js';
import type { Settings } from '../settings.js';
import { isLockTimeout } from './failures.js';

export const TABLE_OPTIONS =
  'ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_general_ci';

const LOCK_WAIT_SECONDS = 1;
const PAUSE_MS = 2000;

/** What `migrate` gives its migrations, as `runner.data`. */
export interface MigrationContext {
  settings: Settings;
  /** Whether an earlier release has used this database. */
  isUpgrade: boolean;
  onProgress?: (text: string) => void;
}

/** For what an earlier release left in Redis. A new installation has nothing there, and so needs no REDIS_URL. */
export async function withQueues(
  runner: QueryRunner,
  work: (queue: RedisQueueClient) => Promise<unknown>,
): Promise<void> {
  const { settings, isUpgrade } = runner.data as MigrationContext;
  if (!isUpgrade) return;
  const queue = new RedisQueueClient({ ...queueConnection(settings, {}), whenFull: 'overflow' });
  try {
    await work(queue);
  } finally {
    await queue.close();
  }
}

/** Says what a long migration is doing. `paybelt migrate` shows the latest text. */
export function reportProgress(runner: QueryRunner, text: string): void {
  (runner.data as MigrationContext | undefined)?.onProgress?.(text);
}

/**
 * Runs DDL on a table that replicas are writing to. Every writer waits behind DDL that is waiting for its lock,
 * so while a long transaction such as a backup holds the table, it gives way and tries again later.
 */
export async function alterOnline(runner: QueryRunner, sql: string): Promise<void> {
  await runner.query(`SET lock_wait_timeout = ${LOCK_WAIT_SECONDS}`);
  try {
    for (;;) {
      try {
        await runner.query(sql);
        return;
      } catch (error) {
        if (!isLockTimeout(error)) throw error;
        reportProgress(runner, 'Waiting for a long transaction, such as a backup, to release the table');
        await sleep(PAUSE_MS);
      }
    }
  } finally {
    await runner.query('SET lock_wait_timeout = DEFAULT');
  }
}

/** DDL commits by itself, so a migration looks at what an interrupted run has already done. */
export async function hasRows(runner: QueryRunner, sql: string): Promise<boolean> {
  return ((await runner.query(sql)) as unknown[]).length > 0;
}
