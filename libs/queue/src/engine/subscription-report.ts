import type { Binding } from '../redis/bindings.js';
import { readSize } from '../redis/stats.js';
import type { Engine } from './engine.js';
import { readQueueStats, type QueueStats } from './queue-stats.js';

export interface Subscription extends Pick<
  QueueStats,
  'queue' | 'waiting' | 'dead' | 'oldestAgeMs' | 'readAt'
> {
  exchange: string;
  topics: string[];
  plain: boolean;
  private: boolean;
  /** How many replicas listen to it. */
  consumers: number;
  /** Redis's estimate of what its messages take. */
  bytes: number;
  /** It is past its share of Redis, so `publishTo` gives it nothing for now. */
  full: boolean;
}

export async function describeSubscription(
  { link, registry, subscriptions }: Engine,
  exchange: string,
  { queue, topics, plain = false, owner }: Binding,
): Promise<Subscription> {
  const shards = await registry.find(queue);
  const [stats, sizes, full] = await Promise.all([
    readQueueStats(link, queue, shards),
    Promise.all(shards.map((shard) => readSize(link, shard))),
    subscriptions.isFull(shards),
  ]);
  const { waiting, dead, oldestAgeMs, readAt, consumers } = stats;
  const bytes = sizes.reduce((sum, size) => sum + size, 0);
  const counts = { waiting, dead, oldestAgeMs, readAt, consumers: consumers.length, bytes };
  return { exchange, queue, topics, plain, private: owner !== undefined, ...counts, full };
}
