import type { Durability, RedisAddress } from './address.js';
import { type Argument, type Connection, RedisReplyError } from './connection.js';

const DISK_SETTINGS = { appendonly: 'yes', appendfsync: 'always', 'no-appendfsync-on-rewrite': 'no' };

export type Info = Record<string, string | undefined>;

export interface ServerFacts {
  version: string;
  /** Changes with every restart, and differs between a primary and its successor. */
  runId: string;
  servesWrites: boolean;
  usedMemory: number;
  maxMemory: number;
  /** The addresses of those that are connected and in sync. */
  replicas: string[];
  /** What has to change before messages are safe on this server. */
  problems: string[];
}

export async function readInfo(connection: Connection, ...sections: string[]): Promise<Info> {
  const text = await connection.send<string>('info', sections);
  return Object.fromEntries([...text.matchAll(/^(\w+):(.*)/gm)].map(([, name, value]) => [name, value]));
}

export function onlineReplicas(info: Info): string[] {
  return Object.values(info).flatMap((value) => /^(ip=.*),state=online/.exec(value ?? '')?.[1] ?? []);
}

function memoryOf(info: Info): { usedMemory: number; maxMemory: number } {
  return {
    usedMemory: Number(info.used_memory) - Number(info.mem_not_counted_for_evict ?? 0),
    maxMemory: Number(info.maxmemory ?? 0),
  };
}

export async function readServerFacts(connection: Connection, address: RedisAddress): Promise<ServerFacts> {
  const info = await readInfo(connection);
  const version = info.redis_version ?? '';
  const servesWrites = info.role === 'master' && info.loading !== '1';
  const problems: string[] = [];
  if (parseInt(version) < 7) problems.push(`upgrade Redis to 7.0 or later (it is ${version})`);
  if (info.cluster_enabled === '1' && address.topology !== 'cluster') {
    problems.push('start the URL with redis+cluster:// (the server is part of a Cluster)');
  }
  problems.push(...(await unsafeSettings(connection, address.durability)));
  if (address.waitsForReplicas && servesWrites && !(await ifAllowed(connection, 'wait', [0, 1]))) {
    problems.push('allow the WAIT command (without it, nothing shows that a replica has a message)');
  }
  return {
    version,
    runId: info.run_id ?? '',
    servesWrites,
    ...memoryOf(info),
    replicas: onlineReplicas(info),
    problems,
  };
}

/** What has to change in the server's configuration before it is as durable as the URL asks. */
export async function unsafeSettings(connection: Connection, durability: Durability): Promise<string[]> {
  if (durability === 'none') return [];
  const [{ maxmemory_policy: policy }, ofDisk] = await Promise.all([
    readInfo(connection, 'memory'),
    durability === 'replicas' ? [] : unsafeDiskSettings(connection, durability),
  ]);
  return policy === 'noeviction'
    ? ofDisk
    : [`set "maxmemory-policy noeviction" (it is ${policy})`, ...ofDisk];
}

async function unsafeDiskSettings(connection: Connection, durability: Durability): Promise<string[]> {
  const { reply = [] } =
    (await ifAllowed<string[]>(connection, 'config', ['get', ...Object.keys(DISK_SETTINGS)])) ?? {};
  const isHidden = reply.length === 0;
  if (isHidden && durability === 'everysec') {
    // Managed services deny CONFIG. The URL states how often the file is synced, and INFO shows that there is one.
    const { aof_enabled } = await readInfo(connection, 'persistence');
    return aof_enabled === '1' ? [] : ['turn on the append-only file (INFO does not show aof_enabled:1)'];
  }
  if (isHidden) {
    return [
      'allow CONFIG GET; on a managed Redis, add ?durability=replicas or ?durability=everysec to the URL',
    ];
  }
  return Object.entries(DISK_SETTINGS).flatMap(([name, wanted]) => {
    const actual = reply.includes(name) ? reply[reply.indexOf(name) + 1] : 'hidden';
    const isStatedChoice = durability === 'everysec' && actual === 'everysec';
    return actual === wanted || isStatedChoice ? [] : [`set "${name} ${wanted}" (it is ${actual})`];
  });
}

/** Resolves to nothing if the server lacks the command or denies it to this user. */
async function ifAllowed<Reply>(
  connection: Connection,
  command: string,
  args: Argument[],
): Promise<{ reply: Reply } | undefined> {
  try {
    return { reply: await connection.send<Reply>(command, args) };
  } catch (error) {
    if (error instanceof RedisReplyError && ['ERR', 'NOPERM'].includes(error.code)) return undefined;
    throw error;
  }
}
