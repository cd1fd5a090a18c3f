import { CHILDREN, type ParentLink } from './flow-children.js';
import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { DELAYS } from './lua/delays.js';
import { DEAD_LETTERS } from './lua/dead-letters.js';
import type { Failure } from './settle.js';
import { changeShard, runOnShard, shardScript } from './shard-script.js';

/** A child is abandoned when it is canceled, discarded or purged. */
export type ChildNews = 'done' | 'abandoned' | 'dead' | 'replayed';

export interface ChildReport {
  parent: ParentLink;
  news: ChildNews;
  /** As JSON, for a child that is done. */
  result?: string;
}

const FAILURES = {
  abandoned: failureOf(
    'ChildAbandonedError',
    'A child was canceled, discarded or purged. A replay runs this parent with null for its result',
  ),
  dead: failureOf(
    'ChildFailedError',
    'A child became a dead letter. A replay runs this parent with null for each missing result',
  ),
};

function failureOf(name: string, message: string): Failure {
  return { label: `${name}: ${message}`, failure: JSON.stringify({ name, message }) };
}

const IS_WAITING = shardScript(
  ['no-writes'],
  [DELAYS, CHILDREN],
  String.raw`
local message = Delays.read(shard, request.id)
return message and Children.find_token(message, request.token) and 1 or 0
`,
);

export async function isWaiting(link: RedisLink, shard: Shard, id: string, token: string): Promise<boolean> {
  return (await runOnShard(link, shard, IS_WAITING, { id, token })) === 1;
}

const REPORT = shardScript(
  ['allow-oom'],
  [DELAYS, CHILDREN, DEAD_LETTERS],
  String.raw`
local refused, policy = {}, shard.meta.onChildFailure

-- Returns nil if this flow's parent has been released or canceled, so that a repeated report changes nothing.
local function state_of(parent)
  local state = Children.read_state(shard, parent.id)
  if state then return state.token == parent.token and state or nil end
  local message = Delays.read(shard, parent.id)
  if message and Children.find_token(message, parent.token) then
    return { token = parent.token, count = parent.count, received = 0, bytes = 0, any_abandoned = false, dead = 0, missing = 0 }
  end
end

local function set_dead(state, field, is_dead)
  if is_dead then state.dead = state.dead + call('HSETNX', shard.keys.children, field .. '\31', '')
  elseif state.dead > 0 then state.dead = state.dead - call('HDEL', shard.keys.children, field .. '\31') end
end

-- Returns false if the report is refused.
local function apply(state, field, news, result)
  if call('HEXISTS', shard.keys.children, field) == 1 then return true end
  if news == 'done' and state.bytes + #result > request.mostBytes then return false end
  if news ~= 'abandoned' then set_dead(state, field, news == 'dead') end
  if news == 'replayed' then return true end
  -- Until the parent's listener has run, nothing says what a dead child means, so the sweep has to come again.
  if news == 'dead' and not policy then return shard.meta.window ~= nil end
  call('HSET', shard.keys.children, field, result or 'null')
  state.received, state.bytes = state.received + 1, state.bytes + #(result or '')
  if news == 'done' then return true end
  state.missing, state.any_abandoned = state.missing + 1, state.any_abandoned or news == 'abandoned'
  return true
end

local function release(id, state)
  local results = Bulk.read(shard.keys.children, Children.result_fields(id, state.count))
  for i = 1, #results do results[i] = results[i] or 'null' end
  local message = Delays.remove(shard, id)
  local first, last = Children.find_token(message, state.token)
  local outcome = ('],"tally":[%d,%d]'):format(state.received - state.missing, state.dead)
  message.rest = message.rest:sub(1, first - 1) .. '"results":[' .. table.concat(results, ',') .. outcome .. message.rest:sub(last + 1)
  Shard.note_size(shard, #message.rest)
  if policy == 'continue' or not (state.any_abandoned or state.missing > 0) then
    Delays.schedule(shard, message, shard.now)
    return Jobs.store_copy(shard, message)
  end
  message.due = shard.now
  DeadLetters.add(shard, message, request.failures[state.any_abandoned and 'abandoned' or 'dead'])
end

for _, parent in ipairs(request.parents) do
  local state = state_of(parent)
  if state then
    for _, child in ipairs(parent.children) do
      local place, index, news, result = unpack(child)
      if not apply(state, parent.id .. '\31' .. index, news, result) then append(refused, place) end
    end
    Children.write_state(shard, parent.id, state)
    if state.received == state.count or (policy == 'fail' and state.missing > 0) then release(parent.id, state) end
  end
end
-- Even a repeated report has to write, or the WAIT that follows would not cover the first one.
if call('EXISTS', shard.keys.meta) == 1 then call('HINCRBY', shard.keys.meta, 'enqueued', 0) end
Shard.commit(shard)
Ready.wake(shard, wake_channel)
return refused
`,
);

/**
 * Tells parents of their children. One that has now heard of all becomes due, or a dead letter, as its listener's
 * `onChildFailure` says. Says for each report whether it was taken: a result is not if it is too large.
 */
export async function reportResults(
  link: RedisLink,
  shard: Shard,
  reports: ChildReport[],
  mostBytes: number,
): Promise<boolean[]> {
  const parents = new Map<string, Pick<ParentLink, 'id' | 'token' | 'count'> & { children: unknown[] }>();
  reports.forEach(({ parent: { id, token, count, index }, news, result }, place) => {
    const parent = parents.get(`${token} ${id}`) ?? { id, token, count, children: [] };
    parents.set(`${token} ${id}`, parent);
    parent.children.push([place, index, news, result ?? false]);
  });
  const request = { parents: [...parents.values()], mostBytes, failures: FAILURES };
  const refused = new Set(await changeShard<number[]>(link, shard, REPORT, request));
  return reports.map((_, place) => !refused.has(place));
}
