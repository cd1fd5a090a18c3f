import { type MysqlOptions, type PrivateMysql, startMysql } from '../../apps/cli/src/servers/mysql.js';
import type { PrivateServer } from '../../apps/cli/src/servers/private-server.js';
import { type PrivateRedis, type RedisOptions, startRedis } from '../../apps/cli/src/servers/redis.js';
import { makeTempFolder, removeFolder } from './temp-folder.js';

export type { PrivateMysql, PrivateRedis };
export type TestRedisOptions = Omit<RedisOptions, 'dir'>;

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
) {
  const dir = makeTempFolder(name);
  try {
    const server = await start(dir);
    server.stop = async () => {
      await server.kill();
      removeFolder(dir);
    };
    return server;
  } catch (error) {
    removeFolder(dir);
    throw error;
  }
}
