import type { RedisAddress } from './address.js';
import { type Connection, RedisReplyError } from './connection.js';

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

export function memoryOf(info: Info): { usedMemory: number; maxMemory: number } {
  return {
    usedMemory: Number(info.used_memory) - Number(info.mem_not_counted_for_evict ?? 0),
    maxMemory: Number(info.maxmemory ?? 0),
  };
}

export async function readServerFacts(connection: Connection, address: RedisAddress): Promise<ServerFacts> {
  const info = await readInfo(connection);
  const version = info.redis_version ?? '';
  const problems: string[] = [];
  if (parseInt(version) < 7) problems.push(`upgrade Redis to 7.0 or later (it is ${version})`);
  if (info.cluster_enabled === '1' && address.topology !== 'cluster') {
    problems.push('start the URL with redis+cluster:// (the server is part of a Cluster)');
  }
  if (address.checksEviction && info.maxmemory_policy !== 'noeviction') {
    problems.push(`set "maxmemory-policy noeviction" (it is ${info.maxmemory_policy})`);
  }
  if (address.checksDisk) problems.push(...(await diskProblems(connection)));
  return {
    version,
    runId: info.run_id ?? '',
    servesWrites: info.role === 'master' && info.loading !== '1',
    ...memoryOf(info),
    replicas: onlineReplicas(info),
    problems,
  };
}

async function diskProblems(connection: Connection): Promise<string[]> {
  try {
    const reply = await connection.send<string[]>('config', ['get', ...Object.keys(DISK_SETTINGS)]);
    return Object.entries(DISK_SETTINGS).flatMap(([name, wanted]) => {
      const actual = reply.includes(name) ? reply[reply.indexOf(name) + 1] : 'hidden';
      return actual === wanted ? [] : [`set "${name} ${wanted}" (it is ${actual})`];
    });
  } catch (error) {
    if (!(error instanceof RedisReplyError) || !['ERR', 'NOPERM'].includes(error.code)) throw error;
    return ['allow CONFIG GET, or add ?durability=replicas to the URL of a managed Redis that has replicas'];
  }
}
