import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { changeShard, runOnShard, shardScript } from './shard-script.js';

const SET_PAUSED = shardScript(
  ['allow-oom'],
  String.raw`
if request.paused then call('HSET', meta, 'paused', 1) else call('HDEL', meta, 'paused') end
wake_consumers(true)
`,
);

export function setPaused(link: RedisLink, shard: Shard, paused: boolean): Promise<void> {
  return changeShard(link, shard, SET_PAUSED, { paused });
}

// Leases stay on the real clock, or moving this one would redeliver every running message.
const ADVANCE_CLOCK = shardScript(
  ['allow-oom'],
  String.raw`
now = real_now + call('HINCRBY', meta, 'skew', request.milliseconds)
forget_ids()
wake_consumers(true)
`,
);

export function advanceClock(link: RedisLink, shard: Shard, milliseconds: number): Promise<void> {
  return runOnShard(link, shard, ADVANCE_CLOCK, { milliseconds });
}

const READ_CLOCK = shardScript(['no-writes'], 'return now');

export function readClock(link: RedisLink, shard: Shard): Promise<number> {
  return runOnShard(link, shard, READ_CLOCK, {});
}
