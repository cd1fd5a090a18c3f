import { performance } from 'node:perf_hooks';
import type { QueueRules } from '../redis/claim.js';
import { claimOwnership, ownedByAnother } from '../redis/controls.js';
import { OWN_QUEUES, type Shard } from '../redis/keys.js';
import type { ConsumerContext } from './consumer-context.js';
import type { Listener } from './listener.js';

/** A batch this small shows that the queue is quiet, and one this large that waiting for more pays. */
const QUIET_BATCH = 2;
const BUSY_BATCH = 30;
/** A listener with batches this large gains from waiting longer still, so half its linger is kept for heavy load. */
const LARGE_BATCH = 1000;
const HEAVY_FROM = 100;
const HEAVY_AT = 300;

/** The part of a listener's settings that Redis applies. */
export function rulesOf(
  { name, settings }: Listener,
  { application, jobWatcher }: ConsumerContext,
): QueueRules {
  const { producersUse, dedupeWindow, dedupeLimit, rateLimit, globalConcurrency, group, keepResult } =
    settings;
  return {
    newestLeft: producersUse === 'LPUSH',
    window: dedupeWindow,
    limit: dedupeLimit,
    rate: rateLimit,
    globalConcurrency,
    group,
    keepResult,
    keepFinished: settings.keepFinished,
    jobChannel: settings.keepFinished && jobWatcher.channelOf(name),
    onChildFailure: settings.onChildFailure === 'wait' ? undefined : settings.onChildFailure,
    application: OWN_QUEUES.includes(name) ? undefined : application,
  };
}

/** The time before which not to claim again, after a claim of this size that emptied the queue. */
export function lingerAfter({ settings: { batch = 1, linger } }: Listener, size: number): number {
  if (size >= batch || size <= QUIET_BATCH) return 0;
  const busyness = Math.min(1, (size - QUIET_BATCH) / (Math.min(BUSY_BATCH, batch) - QUIET_BATCH));
  if (batch < LARGE_BATCH) return performance.now() + linger * busyness;
  const heaviness = Math.min(1, Math.max(0, (size - HEAVY_FROM) / (HEAVY_AT - HEAVY_FROM)));
  return performance.now() + (linger * (busyness + heaviness)) / 2;
}

/** Throws if the listener cannot run on these shards. */
export async function checkQueue(
  { name, settings }: Listener,
  shards: Shard[],
  { link, application }: ConsumerContext,
): Promise<void> {
  const limit = (['rateLimit', 'globalConcurrency'] as const).find((option) => settings[option]);
  if (limit && shards.length > 1) throw new TypeError(`The sharded queue "${name}" cannot have a ${limit}`);
  if (OWN_QUEUES.includes(name) || settings.private) return;
  for (const shard of shards) {
    const owner = await claimOwnership(link, shard, application);
    if (owner !== application) throw ownedByAnother(name, owner);
  }
}
