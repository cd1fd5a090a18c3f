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
  each?: boolean;
}

export interface ServersOptions {
  ownMysql?: boolean;
  redis?: TestRedisOptions;
  /** Each test gets a Redis and a database of its own, and from `useApps` its own apps. */
  each?: boolean;
}

// Jest runs after-hooks in the order of their definition, and these are defined first. Stopping the servers from
// there would pull them from under apps that a later hook closes, so environment.mjs stops them afterwards.
function afterHooks(each: boolean | undefined, cleanUp: () => Promise<void>) {
  const { cleanUps } = globalThis as unknown as { cleanUps: Record<string, (() => Promise<void>)[]> };
  cleanUps[each ? 'test_done' : 'run_finish'].push(cleanUp);
}

export function useRedis(options?: TestRedisOptions, each?: boolean): Pick<TestServers, 'redis'> {
  const servers = {} as TestServers;
  (each ? beforeEach : beforeAll)(async () => {
    const redis = (servers.redis = await startTestRedis(options));
    afterHooks(each, () => redis.stop());
  });
  return servers;
}

/** A Redis and an empty database for the tests of one file or describe block. */
export function useServers({ ownMysql, redis, each }: ServersOptions = {}): TestServers {
  const servers = Object.assign(useRedis(redis, each) as TestServers, { each });
  if (ownMysql) {
    beforeAll(async () => {
      servers.mysql = await startTestMysql();
      afterHooks(false, () => servers.mysql.stop());
    });
  }
  (each ? beforeEach : beforeAll)(async () => {
    const database = (servers.database = await createDatabase(servers.mysql?.url));
    afterHooks(each, () => database.close());
    servers.env = { REDIS_URL: servers.redis.url, DATABASE_URL: database.url };
  });
  return servers;
}
