import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { rm, symlink } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { trimZeroFilledTail } from './append-only-file.js';
import { requireBinary } from './binaries.js';
import { freePort } from './free-port.js';
import { makeOwnerOnlyFolder, writeOwnerOnlyFile } from './owner-only.js';
import { PrivateServer } from './private-server.js';

/** Debian's redis-tools holds the whole server under the second name, and unlike redis-server starts no service. */
export const REDIS_SERVER_NAMES = ['redis-server', 'redis-check-rdb'];

export interface RedisOptions {
  dir: string;
  port?: number;
  password?: string;
  maxMemory?: string;
  /** Command-line arguments, which override the configuration file. */
  args?: string[];
  /** More lines for the configuration file. */
  config?: string[];
  sentinel?: boolean;
  /** Ends the wait for a start. */
  signal?: AbortSignal;
}

export class PrivateRedis extends PrivateServer {
  /** Runs one command, and gives its reply as redis-cli prints it. */
  command(...args: (string | number)[]): Promise<string> {
    return redisCli(this.port, this.password, args);
  }
}

export async function startRedis(options: RedisOptions): Promise<PrivateRedis> {
  const { maxMemory = '1gb', args = [], config = [], sentinel = false } = options;
  const dir = resolve(options.dir);
  const port = options.port ?? (await freePort({ clusterBus: true }));
  const password = options.password ?? randomBytes(24).toString('hex');
  const storage = [
    `masterauth ${password}`,
    'appendonly yes',
    'appendfsync always',
    'save ""',
    `maxmemory ${maxMemory}`,
    'maxmemory-policy noeviction',
  ];
  // In a file, since every user of the machine can read a command line.
  const lines = ['bind 127.0.0.1', `port ${port}`, `requirepass ${password}`, ...(sentinel ? [] : storage)];
  await makeOwnerOnlyFolder(dir);
  await writeOwnerOnlyFile(join(dir, 'redis.conf'), [...lines, ...config, ''].join('\n'));

  return new PrivateRedis({
    name: 'Redis',
    dir,
    command: await serverBinary(dir),
    args: [join(dir, 'redis.conf'), ...(sentinel ? ['--sentinel'] : []), ...args],
    // With an empty user name, `redis-cli -u` could not log in.
    url: `redis://default:${password}@127.0.0.1:${port}`,
    port,
    password,
    signal: options.signal,
    prepare: () => trimZeroFilledTail(dir),
    probe: () => redisCli(port, password, ['PING']),
  }).start();
}

/** The binary chooses its role by the name that it is called by. */
async function serverBinary(dir: string): Promise<string> {
  const binary = requireBinary(...REDIS_SERVER_NAMES);
  if (basename(binary) === 'redis-server') return binary;
  const link = join(dir, 'redis-server');
  await rm(link, { force: true });
  await symlink(binary, link);
  return link;
}

async function redisCli(port: number, password: string, args: (string | number)[]): Promise<string> {
  const { stdout } = await promisify(execFile)(
    requireBinary('redis-cli'),
    ['-e', '-h', '127.0.0.1', '-p', port, ...args].map(String),
    { env: { ...process.env, REDISCLI_AUTH: password }, timeout: 30_000, maxBuffer: Infinity },
  );
  return stdout.trimEnd();
}
