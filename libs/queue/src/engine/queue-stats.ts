import type { GroupStats } from '../redis/groups.js';
import { readSilences } from '../redis/heartbeats.js';
import type { Shard } from '../redis/keys.js';
import type { RedisLink } from '../redis/link.js';
import { readStats, type ShardStats } from '../redis/stats.js';
import { formatAsOf } from './dead-letter-browser.js';

export interface ConsumerStats {
  id: string;
  active: number;
  /** How long ago its process last showed life, which it does every second. A frozen process stays connected, but silent. */
  silentMs: number | null;
}

export interface QueueStats extends Omit<ShardStats, 'consumers' | 'newestDeadLetter'> {
  queue: string;
  active: number;
  consumers: ConsumerStats[];
  /** Bounds a replay or a discard to the dead letters that `dead` counts. */
  deadAsOf: string;
}

export async function readQueueStats(link: RedisLink, queue: string, shards: Shard[]): Promise<QueueStats> {
  const stats = mergeStats(queue, await Promise.all(shards.map((shard) => readStats(link, shard))));
  const silences = await readSilences(
    link,
    stats.consumers.map(({ id }) => id),
  );
  stats.consumers.forEach((consumer, index) => (consumer.silentMs = silences[index]));
  return stats;
}

function mergeStats(queue: string, shards: ShardStats[]): QueueStats {
  const total = (pick: (stats: ShardStats) => number): number =>
    shards.reduce((sum, each) => sum + pick(each), 0);
  const consumers = [...new Set(shards.flatMap((each) => Object.keys(each.consumers)))]
    .sort()
    .map((id) => ({ id, active: total((each) => each.consumers[id] ?? 0), silentMs: null }));
  return {
    queue,
    waiting: total(({ waiting }) => waiting),
    delayed: total(({ delayed }) => delayed),
    active: consumers.reduce((sum, { active }) => sum + active, 0),
    dead: total(({ dead }) => dead),
    done: total(({ done }) => done),
    oldestAgeMs: Math.max(...shards.map(({ oldestAgeMs }) => oldestAgeMs)),
    paused: shards.some(({ paused }) => paused),
    restingMs: Math.max(...shards.map(({ restingMs }) => restingMs)),
    owner: shards[0].owner,
    enqueued: total(({ enqueued }) => enqueued),
    completed: total(({ completed }) => completed),
    failedAttempts: total(({ failedAttempts }) => failedAttempts),
    expired: total(({ expired }) => expired),
    droppedDeadLetters: total(({ droppedDeadLetters }) => droppedDeadLetters),
    consumers,
    readAt: Math.min(...shards.map(({ readAt }) => readAt)),
    deadAsOf: formatAsOf(shards.map(({ newestDeadLetter }) => newestDeadLetter)),
  };
}

/** A group's messages lie on one shard, apart from other clients' pushes. Its pause and its limits are on all. */
export function mergeGroups(shards: GroupStats[][]): GroupStats[] {
  const merged = new Map<string, GroupStats>();
  for (const each of shards.flat()) {
    const { waiting = 0, active = 0, restingMs = 0 } = merged.get(each.group) ?? {};
    const counts = { waiting: each.waiting + waiting, active: each.active + active };
    merged.set(each.group, { ...each, ...counts, restingMs: Math.max(each.restingMs, restingMs) });
  }
  return [...merged.values()].sort((a, b) => b.waiting - a.waiting || (a.group < b.group ? -1 : 1));
}
