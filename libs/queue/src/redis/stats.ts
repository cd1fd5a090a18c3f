import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { DELAYS } from './lua/delays.js';
import { DEAD_LETTERS } from './lua/dead-letters.js';
import { luaModule } from './lua/module.js';
import { SHARD } from './lua/shard.js';
import { MemoryGauge } from './memory.js';
import { holdersScript, runOnShard, runWithHolders, shardScript } from './shard-script.js';

/** The oldest age is looked for among this many lines, from each end of the rotation, and this many lanes. */
const SAMPLE = 500;

export interface ShardStats {
  waiting: number;
  delayed: number;
  dead: number;
  /** The finished jobs that are kept. */
  done: number;
  /** How long ago the oldest message that is waiting or running became ready. */
  oldestAgeMs: number;
  paused: boolean;
  /** What is left of a rest that a `RetryAfterError` asked for. */
  restingMs: number;
  owner: string | null;
  /** This and the following are totals since the queue was made. */
  enqueued: number;
  completed: number;
  failedAttempts: number;
  expired: number;
  /** Invalid pushes of other clients that were not kept, because such dead letters had used up their share of Redis. */
  droppedDeadLetters: number;
  newestDeadLetter: number;
  /** When this was read, on Redis's real clock. As `enqueuedUpTo`, it bounds a purge to the messages counted here. */
  readAt: number;
  /** How many messages each consumer is running. */
  consumers: Record<string, number>;
}

const COUNTS = luaModule(
  [SHARD],
  String.raw`
local Counts = {}

function Counts.waiting_and_delayed(shard)
  local keys = shard.keys
  local overdue, behind = call('ZCOUNT', keys.timers, '-inf', shard.now), call('HGET', keys.meta, 'behind') or 0
  local ready = call('LLEN', keys.list) + call('LLEN', keys.suspects) + shard.meta.inLines
  return math.max(0, ready + overdue + behind - shard.meta.canceled), call('ZCARD', keys.timers) - overdue
end
`,
);

const STATS = holdersScript(
  ['allow-oom'],
  [COUNTS, DELAYS, DEAD_LETTERS],
  String.raw`
local keys, skew = shard.keys, shard.now - shard.real_now
-- No consumer may be left to do these two.
Endings.sweep(shard)
Ids.expire(shard, request.squeeze)
local oldest = math.min(math.floor(Delays.next_due(shard) or shard.now), shard.now)

local function note_age(message)
  if not message or Endings.is_canceled(shard, message) then return end
  local due = message.due:sub(1, 1) ~= '+' and tonumber(message.due)
  oldest = math.min(oldest, due or (tonumber(message.at) or shard.real_now) + skew)
end

local function note_list()
  local head = Ready.oldest(shard)
  local message = head and Header.parse(head)
  -- On a list that only other clients pop, nothing counts the pops, so a new oldest element starts anew.
  local digest = head and not message and not shard.meta.window and redis.sha1hex(head:sub(1, 4096))
  if digest and digest ~= call('HGET', keys.meta, 'head') then
    Sightings.clear(shard)
    Shard.set(shard, 'head', digest)
  end
  if digest or shard.meta.window or not head then Sightings.note(shard, call('LLEN', keys.list)) end
  if head and not message then oldest = math.min(oldest, Sightings.time_of(shard, 1) + skew) else note_age(message) end
end

-- Returns whether there may be more lines than it has looked at.
local function note_lines(members)
  local names = Rotation.names_in(members, ${SAMPLE})
  for _, element in ipairs(Lines.first_elements(shard, Lines.read(shard, names))) do note_age(Header.parse(element or '')) end
  return #names == ${SAMPLE}
end

note_list()
note_age(Header.parse(call('LINDEX', keys.suspects, 0) or ''))
if note_lines(call('ZRANGE', keys.rotation, 0, ${SAMPLE - 1})) then note_lines(call('ZRANGE', keys.rotation, 0, ${SAMPLE - 1}, 'REV')) end
for _, text in ipairs(call('HSCAN', keys.lanes, 0, 'COUNT', math.min(${SAMPLE}, Shard.count_within(shard, 2 ^ 24)))[2]) do
  note_age(Header.parse(text))
end
local consumers = {}
for _, holder in ipairs(holders) do
  local entries = Claims.unsettled(shard, holder.held)
  consumers[holder.name] = #entries
  for _, entry in ipairs(entries) do note_age(entry.message) end
end

local waiting, delayed = Counts.waiting_and_delayed(shard)
local totals = call('HMGET', keys.meta, 'enqueued', 'completed', 'failedAttempts', 'expired', 'droppedLetters')
for i = 1, #totals do totals[i] = tonumber(totals[i]) or 0 end
return cjson.encode({
  waiting = waiting, delayed = delayed, dead = call('HLEN', keys.letters), oldestAgeMs = shard.now - oldest,
  paused = shard.meta.paused and true, restingMs = math.max(0, (shard.meta.restUntil or 0) - shard.now),
  owner = shard.meta.owner or cjson.null, enqueued = totals[1], completed = totals[2], failedAttempts = totals[3],
  expired = totals[4], droppedDeadLetters = totals[5], newestDeadLetter = DeadLetters.newest(shard), consumers = consumers,
  done = call('ZCARD', keys.history), readAt = shard.real_now,
})
`,
);

export async function readStats(link: RedisLink, shard: Shard): Promise<ShardStats> {
  const presence = link.channel(shard.presenceChannel(''));
  const pattern = `${presence.replace(/[*?[\]\\]/g, '\\$&')}*`;
  const squeeze = (await MemoryGauge.forKey(link, shard.list)).squeeze(link.address);
  const [json, channels] = await Promise.all([
    runWithHolders<string>(link, shard, STATS, { squeeze }),
    link.run(shard.list, (primary) => primary.send<string[]>('pubsub', ['channels', pattern])),
  ]);
  const stats = JSON.parse(json) as ShardStats;
  for (const channel of channels) stats.consumers[channel.slice(presence.length)] ??= 0;
  return stats;
}

const ACTIVITY = shardScript(
  ['no-writes'],
  [COUNTS],
  String.raw`
local waiting, delayed = Counts.waiting_and_delayed(shard)
local enqueued, completed = unpack(call('HMGET', shard.keys.meta, 'enqueued', 'completed'))
return { waiting, delayed, call('HLEN', shard.keys.holders), (enqueued or 0) .. '/' .. (completed or 0),
  call('ZCARD', shard.keys.history) }
`,
);

export interface Activity {
  waiting: number;
  delayed: number;
  done: number;
  holders: number;
  /** Changes whenever a message comes or is completed. */
  totals: string;
}

/** Much cheaper than `readStats`, and read at one instant. */
export async function readActivity(link: RedisLink, shard: Shard): Promise<Activity> {
  type Reply = [number, number, number, string, number];
  const [waiting, delayed, holders, totals, done] = await runOnShard<Reply>(link, shard, ACTIVITY, {});
  return { waiting, delayed, done, holders, totals };
}

const SIZE = shardScript(
  ['no-writes'],
  [],
  String.raw`
local bytes, keys = 0, shard.keys
for _, key in ipairs({ keys.list, keys.delayed, keys.lanes, keys.lines, keys.letters, keys.dead, keys.bodies }) do
  bytes = bytes + (call('MEMORY', 'USAGE', key) or 0)
end
return bytes
`,
);

/** Redis's estimate of what the shard's waiting, delayed and dead messages take. */
export function readSize(link: RedisLink, shard: Shard): Promise<number> {
  return runOnShard(link, shard, SIZE, {});
}
