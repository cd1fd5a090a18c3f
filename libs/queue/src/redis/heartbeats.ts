import { HEARTBEATS_KEY, keyOf, type Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { script } from './script.js';

/** A killed process leaves its entry behind, which goes after this long. */
const KEPT_MS = 7 * 24 * 3_600_000;

const NOW = `
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)`;

const BEAT = script(
  ['allow-oom'],
  `${NOW}
if redis.call('ZADD', KEYS[1], now, ARGV[1]) == 1 then redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ${KEPT_MS}) end`,
);

const READ_SILENCES = script(
  ['no-writes'],
  `${NOW}
local silences = redis.call('ZMSCORE', KEYS[1], unpack(ARGV))
for i = 1, #silences do silences[i] = silences[i] and math.max(0, now - silences[i]) end
return silences`,
);

export function beat(link: RedisLink, consumer: string): Promise<void> {
  const key = keyOf(link, HEARTBEATS_KEY);
  return link.run(key, (primary) => primary.evaluate(BEAT, [key], [consumer]));
}

export async function removeHeartbeat(link: RedisLink, consumer: string): Promise<void> {
  const key = keyOf(link, HEARTBEATS_KEY);
  await link.primaryOf(key)?.send('zrem', [key, consumer]);
}

/** The milliseconds since each consumer's last beat, or null if Redis knows of none. */
export async function readSilences(link: RedisLink, consumers: string[]): Promise<(number | null)[]> {
  if (consumers.length === 0) return [];
  const key = keyOf(link, HEARTBEATS_KEY);
  return link.run(key, (primary) => primary.evaluate(READ_SILENCES, [key], consumers));
}

const TOUCH = script(
  ['allow-oom'],
  `if redis.call('EXISTS', KEYS[1]) == 1 then redis.call('HINCRBY', KEYS[1], 'enqueued', 0) end`,
);

/** Makes a write that changes nothing, and waits for the replicas to confirm it. */
export function confirmWrite(link: RedisLink, shard: Shard): Promise<void> {
  return link.run(shard.list, (primary, replicateBy) =>
    primary.evaluate(TOUCH, [shard.key('meta')], [], { replicateBy }),
  );
}
