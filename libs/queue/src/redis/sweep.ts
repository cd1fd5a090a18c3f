import type { ChildNews } from './flows.js';
import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { ENDINGS } from './lua/endings.js';
import type { Primary } from './primary.js';
import { script } from './script.js';
import { runOnShard, shardScript } from './shard-script.js';

const STEP = 1000;

// As in the survey, the keys go undeclared so that one call covers every slot of a primary.
const FIND_UNTIDY = script(
  ['no-writes', 'allow-cross-slot-keys'],
  String.raw`
local places = {}
for place, prefix in ipairs(cjson.decode(ARGV[1])) do
  local flags = redis.pcall('HMGET', prefix .. 'meta', 'inspect', 'canceled')
  if flags[1] or flags[2] or redis.pcall('EXISTS', prefix .. 'abandoned') == 1
    or redis.pcall('EXISTS', prefix .. 'deaths') == 1 then places[#places + 1] = place - 1 end
end
return places
`,
);

/** Those of a primary's shards that may hold expired or canceled messages, or news for flow parents. */
export async function findUntidy(primary: Primary, shards: Shard[]): Promise<Shard[]> {
  const prefixes = JSON.stringify(shards.map(({ prefix }) => prefix));
  return (await primary.evaluate<number[]>(FIND_UNTIDY, [], [prefixes])).map((place) => shards[place]);
}

const SWEEP = shardScript(
  ['allow-oom'],
  [ENDINGS],
  String.raw`
-- The lines that are looked at start at a random place, so that every line is reached in time.
local function some_lines()
  local start = math.floor(request.random * call('ZCARD', shard.keys.rotation))
  local members = call('ZRANGE', shard.keys.rotation, start, start + ${STEP / 10})
  for _, member in ipairs(start > 0 and call('ZRANGE', shard.keys.rotation, 0, math.min(start - 1, ${STEP / 10})) or {}) do
    append(members, member)
  end
  return Rotation.names_in(members, ${STEP / 2})
end

local function sweep_lines()
  local removed = 0
  local function end_void(elements)
    local count = 0
    while elements[count + 1] and Endings.end_if_void(shard, Header.parse(elements[count + 1])) do count = count + 1 end
    return count
  end
  local lines = Lines.read(shard, some_lines(), math.min(${STEP}, Shard.count_within(shard, 2 ^ 26)))
  for i, element in ipairs(Lines.first_elements(shard, lines)) do
    if removed < ${STEP} and element and Endings.is_void(shard, Header.parse(element)) then
      removed = removed + Lines.trim(shard, lines[i], end_void)
    end
  end
  Shard.commit(shard)
  return removed
end

local removed = Endings.sweep(shard)
-- A consumer that is at work gets to every line by itself.
if call('EXISTS', shard.keys.holders) == 0 then removed = removed + sweep_lines() end
Endings.tidy(shard)
Ready.wake(shard, wake_channel)
local notices = {}
for _, link in ipairs(call('HRANDFIELD', shard.keys.abandoned, ${STEP})) do append(notices, { link, 'abandoned' }) end
local deaths = call('HRANDFIELD', shard.keys.deaths, ${STEP}, 'WITHVALUES')
for i = 1, #deaths, 2 do append(notices, { deaths[i], deaths[i + 1] }) end
return { removed, notices }
`,
);

/** What a child's parent has yet to be told. The link is a `ParentLink` as JSON. */
export type Notice = [link: string, news: ChildNews];

/** Removes some expired and canceled messages. Gives their number, and some of the shard's notices. */
export function sweep(link: RedisLink, shard: Shard): Promise<[removed: number, notices: Notice[]]> {
  return runOnShard(link, shard, SWEEP, { random: Math.random() });
}

// A child that was replayed since its death was read has a newer notice, which stays.
const FORGET_NOTICES = shardScript(
  ['allow-oom'],
  [],
  String.raw`
for _, notice in ipairs(request.notices) do
  local link, news = notice[1], notice[2]
  if news == 'abandoned' then call('HDEL', shard.keys.abandoned, link)
  elseif call('HGET', shard.keys.deaths, link) == news then call('HDEL', shard.keys.deaths, link) end
end
`,
);

export function forgetNotices(link: RedisLink, shard: Shard, notices: Notice[]): Promise<void> {
  return runOnShard(link, shard, FORGET_NOTICES, { notices });
}
