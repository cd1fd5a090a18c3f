import { OPEN } from './settle.js';
import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { shardArguments, shardScript } from './shard-script.js';

export interface ShardStats {
  waiting: number;
  delayed: number;
  dead: number;
  oldestAgeMs: number;
  paused: boolean;
  enqueued: number;
  completed: number;
  /** Whether any consumer holds a claim, read at the same instant as `waiting`. */
  held: boolean;
  /** How many messages each consumer is running. */
  consumers: Map<string, number>;
}

const STATS = shardScript(
  ['no-writes'],
  String.raw`
local overdue = call('ZCOUNT', timers, '-inf', now)
local oldest = overdue > 0 and next_due() or now
for _, element in ipairs({ call('LINDEX', list, newest_left and -1 or 0) or '', call('LINDEX', suspects, 0) or '' }) do
  local at, due = element:match('^\1PB.[^\31]*\31[^\31]*\31[^\31]*\31(%d+)\31(%d*)')
  if at then oldest = math.min(oldest, tonumber(due) or at + now - real_now) end
end
local totals = call('HMGET', meta, 'enqueued', 'completed', 'behind')
return {
  length_before + call('LLEN', suspects) + overdue + (totals[3] or 0),
  call('ZCARD', timers) - overdue,
  call('HLEN', letters),
  now - oldest,
  paused and 1 or 0,
  tonumber(totals[1] or 0),
  tonumber(totals[2] or 0),
  call('HKEYS', holders),
}
`,
);

const COUNT_OPEN = shardScript(
  ['no-writes'],
  String.raw`
local open = 0
for _, field in ipairs(call('HKEYS', held)) do
  if tonumber(field) then open = open + select(2, call('HGET', held, field):gsub('%${OPEN}', '')) end
end
return open
`,
);

type RawStats = [number, number, number, number, number, number, number, string[]];

export function readStats(link: RedisLink, shard: Shard): Promise<ShardStats> {
  const args = shardArguments(link, shard, {});
  const presence = link.channel(shard.presenceChannel(''));
  return link.run(shard.list, async (primary) => {
    const [[waiting, delayed, dead, oldestAgeMs, paused, enqueued, completed, holders], channels] =
      await Promise.all([
        primary.evaluate<RawStats>(STATS, shard.keys, args),
        primary.send<string[]>('pubsub', ['channels', `${presence.replace(/[*?[\]\\]/g, '\\$&')}*`]),
      ]);
    const consumers = new Map(channels.map((channel) => [channel.slice(presence.length), 0]));
    await Promise.all(
      holders.map(async (holder) =>
        consumers.set(
          holder,
          await primary.evaluate(COUNT_OPEN, [...shard.keys, shard.heldBy(holder)], args),
        ),
      ),
    );
    const held = holders.length > 0;
    return {
      waiting,
      delayed,
      dead,
      oldestAgeMs,
      paused: paused === 1,
      enqueued,
      completed,
      held,
      consumers,
    };
  });
}
