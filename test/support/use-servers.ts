import { createDatabase, type TestDatabase } from './database.js';
import {
  type PrivateMysql,
  type PrivateRedis,
  startTestMysql,
  startTestRedis,
  type TestRedisOptions,
} from './servers.js';

export interface TestServers {
  redis: PrivateRedis;
  database: TestDatabase;
  /** Only with `ownMysql`, since other test files use the shared one. */
  mysql: PrivateMysql;
  env: { REDIS_URL: string; DATABASE_URL: string };
}

// Jest runs afterAll hooks in the order of their definition, and these are defined first. Stopping the
// servers from there would pull them from under apps that a later hook closes, so they end with the file.
function afterFile(cleanUp: () => Promise<void>) {
  (globalThis as unknown as { cleanUps: (() => Promise<void>)[] }).cleanUps.push(cleanUp);
}

export function useRedis(options?: TestRedisOptions): Pick<TestServers, 'redis'> {
  const servers = {} as TestServers;
  beforeAll(async () => {
    servers.redis = await startTestRedis(options);
    afterFile(() => servers.redis.stop());
  });
  return servers;
}

/** A Redis and an empty database for the tests of one file or describe block. */
export function useServers(options: { ownMysql?: boolean; redis?: TestRedisOptions } = {}): TestServers {
  const servers = useRedis(options.redis) as TestServers;
  beforeAll(async () => {
    if (options.ownMysql) {
      servers.mysql = await startTestMysql();
      afterFile(() => servers.mysql.stop());
    }
    servers.database = await createDatabase(servers.mysql?.url);
    afterFile(() => servers.database.close());
    servers.env = { REDIS_URL: servers.redis.url, DATABASE_URL: servers.database.url };
  });
  return servers;
}
