import { RedisRefusedError } from '../errors.js';
import { SHARD_PARTS, type Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { DELAYS } from './lua/delays.js';
import { IDS } from './lua/ids.js';
import { READY } from './lua/ready.js';
import { MemoryGauge } from './memory.js';
import { script } from './script.js';
import { changeShard, runOnShard, shardScript } from './shard-script.js';

const SET_PAUSED = shardScript(
  ['allow-oom'],
  [READY],
  String.raw`
Shard.set(shard, 'paused', request.paused and 1 or nil)
Ready.wake(shard, wake_channel, true)
`,
);

export function setPaused(link: RedisLink, shard: Shard, paused: boolean): Promise<void> {
  return changeShard(link, shard, SET_PAUSED, { paused });
}

export async function isPaused(link: RedisLink, shard: Shard): Promise<boolean> {
  return (
    (await link.run(shard.list, (primary) => primary.send('hexists', [shard.key('meta'), 'paused']))) === 1
  );
}

const PROMOTE = shardScript(
  ['allow-oom'],
  [DELAYS],
  String.raw`
local message = Delays.read(shard, request.id)
-- A flow's parent waits for its children, and not for a time.
if not message or Children.find_token(message) then return 0 end
Delays.remove(shard, request.id)
Delays.schedule(shard, message, shard.now)
Shard.commit(shard)
Ready.wake(shard, wake_channel)
return 1
`,
);

export async function promote(link: RedisLink, shard: Shard, id: string): Promise<boolean> {
  return (await changeShard(link, shard, PROMOTE, { id })) === 1;
}

// Leases stay on the real clock, or moving this one would redeliver every running message.
const ADVANCE_CLOCK = shardScript(
  ['allow-oom'],
  [READY, IDS],
  String.raw`
shard.now = shard.real_now + call('HINCRBY', shard.keys.meta, 'skew', request.milliseconds)
Ids.expire(shard)
Ready.wake(shard, wake_channel, true)
`,
);

export function advanceClock(link: RedisLink, shard: Shard, milliseconds: number): Promise<void> {
  return runOnShard(link, shard, ADVANCE_CLOCK, { milliseconds });
}

const READ_CLOCK = shardScript(['no-writes'], [], 'return shard.now');

export function readClock(link: RedisLink, shard: Shard): Promise<number> {
  return runOnShard(link, shard, READ_CLOCK, {});
}

const CLAIM_OWNERSHIP = script(
  ['allow-oom'],
  String.raw`
if ARGV[1] ~= '' then redis.call('HSETNX', KEYS[1], 'owner', ARGV[1]) end
return redis.call('HGET', KEYS[1], 'owner') or ''
`,
);

/** Takes a shard that has no owner for the application, unless its name is ''. Returns the owner, or ''. */
export function claimOwnership(link: RedisLink, shard: Shard, application: string): Promise<string> {
  return link.run(shard.list, (primary) =>
    primary.evaluate(CLAIM_OWNERSHIP, [shard.key('meta')], [application]),
  );
}

export function ownedByAnother(queue: string, owner: string): RedisRefusedError {
  return new RedisRefusedError(
    `The queue "${queue}" belongs to the application "${owner}", so a listener here would take its messages. ` +
      'Use another queue, subscribe to an exchange, or add ?prefix= to the URL. If the queue has moved to this ' +
      'application, call inspector.releaseOwner first',
  );
}

const RELEASE_OWNER = shardScript(['allow-oom'], [], `Shard.set(shard, 'owner', nil)`);

export function releaseOwner(link: RedisLink, shard: Shard): Promise<void> {
  return changeShard(link, shard, RELEASE_OWNER, {});
}

const LISTS = ['list', 'finished', 'suspects', 'rate'];
const SORTED_SETS = ['timers', 'dead', 'causes', 'rotation', 'resting', 'expiries', 'history'];
const KEY_TYPES = ['list', ...SHARD_PARTS].map((part) =>
  LISTS.includes(part) ? 'list' : SORTED_SETS.includes(part) ? 'zset' : 'hash',
);

// It is not flagged no-writes, so Redis refuses it wherever it would refuse a push: as a replica, or with a failing disk.
const FIND_WRONG_TYPE = script(
  ['allow-oom'],
  String.raw`
for i, key in ipairs(KEYS) do
  local actual = redis.call('TYPE', key).ok
  if actual ~= 'none' and actual ~= ARGV[i] then return { key, actual, ARGV[i] } end
end
`,
);

/** Resolves if a push to the shard would get through now. `share` is as for a push. */
export function probe(link: RedisLink, shard: Shard, share: number | undefined): Promise<void> {
  return link.run(shard.list, async (primary, deadline) => {
    const wrong = await primary.evaluate<string[] | null>(FIND_WRONG_TYPE, shard.keys, KEY_TYPES);
    if (wrong)
      throw new Error(`The Redis key "${wrong[0]}" is a ${wrong[1]}, where the queue needs a ${wrong[2]}`);
    if (share !== undefined) await MemoryGauge.of(primary).reserve(0, share);
    await primary.check(deadline);
  });
}
