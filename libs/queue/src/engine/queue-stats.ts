import type { ShardStats } from '../redis/stats.js';
import { formatAsOf } from './dead-letter-browser.js';

export interface QueueStats extends Omit<ShardStats, 'consumers' | 'newestDeadLetter'> {
  queue: string;
  active: number;
  consumers: { id: string; active: number }[];
  /** Bounds a replay or a discard to the dead letters that `dead` counts. */
  deadAsOf: string;
}

export function mergeStats(queue: string, shards: ShardStats[]): QueueStats {
  const total = (pick: (stats: ShardStats) => number): number =>
    shards.reduce((sum, each) => sum + pick(each), 0);
  const consumers = [...new Set(shards.flatMap((each) => Object.keys(each.consumers)))]
    .sort()
    .map((id) => ({ id, active: total((each) => each.consumers[id] ?? 0) }));
  return {
    queue,
    waiting: total(({ waiting }) => waiting),
    delayed: total(({ delayed }) => delayed),
    active: consumers.reduce((sum, { active }) => sum + active, 0),
    dead: total(({ dead }) => dead),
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
    deadAsOf: formatAsOf(shards.map(({ newestDeadLetter }) => newestDeadLetter)),
  };
}
