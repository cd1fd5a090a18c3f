import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type MysqlOptions, type PrivateMysql, startMysql } from '../../cli/src/servers/mysql.js';
import type { PrivateServer } from '../../cli/src/servers/private-server.js';
import { type PrivateRedis, type RedisOptions, startRedis } from '../../cli/src/servers/redis.js';

export type { PrivateMysql, PrivateRedis };
export type TestRedisOptions = Omit<RedisOptions, 'dir'>;

export interface PrivateServers {
  redis: PrivateRedis;
  mysql: PrivateMysql;
  /** For the `settings` of `migrate` and `forRoot`. */
  settings: { REDIS_URL: string; DATABASE_URL: string };
  stop(): Promise<void>;
}

/** Starts an empty Redis and an empty MySQL on free loopback ports. They end with this process at the latest. */
export async function startTestServers(): Promise<PrivateServers> {
  const redis = await startTestRedis();
  const mysql = await startTestMysql().catch(async (error: unknown) => {
    await redis.stop();
    throw error;
  });
  const stop = async (): Promise<void> => void (await Promise.all([redis.stop(), mysql.stop()]));
  return { redis, mysql, settings: { REDIS_URL: redis.url, DATABASE_URL: mysql.url }, stop };
}

export function startTestRedis(options: TestRedisOptions = {}): Promise<PrivateRedis> {
  return inTempFolder('redis', (dir) => startRedis({ ...options, dir }));
}

export function startTestMysql(options: Omit<MysqlOptions, 'dir'> = {}): Promise<PrivateMysql> {
  return inTempFolder('mysql', (dir) => startMysql({ ...options, dir }));
}

/** The server's stop() also discards its data, so there is no reason to wait for a clean shutdown. */
async function inTempFolder<Server extends PrivateServer>(
  name: string,
  start: (dir: string) => Promise<Server>,
): Promise<Server> {
  const dir = mkdtempSync(join(tmpdir(), `paybelt-${name}-`));
  const removeData = (): void => rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  try {
    const server = await start(dir);
    server.stop = () => server.kill().then(removeData);
    return server;
  } catch (error) {
    removeData();
    throw error;
  }
}
