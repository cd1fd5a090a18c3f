import { DEFAULT_DEDUPE_LIMIT, DEFAULT_DEDUPE_WINDOW_MS } from '../options.js';
import type { Argument } from './connection.js';
import { type Shard, SHARD_PARTS } from './keys.js';
import type { RedisLink } from './link.js';
import { type Script, script, type ScriptFlag } from './script.js';

// What every script on a shard starts with. ARGV[1] is a JSON request and ARGV[2] the wake channel.
const STATE = String.raw`
local list, ${SHARD_PARTS.join(', ')}, held = unpack(KEYS)
local call = redis.call
local request = cjson.decode(ARGV[1])

-- A script has no rollback, so a list of the wrong type has to fail before the first write.
local length_before = call('LLEN', list)
local paused, newest_left, skew, window, limit, largest =
  unpack(call('HMGET', meta, 'paused', 'newestLeft', 'skew', 'window', 'limit', 'largest'))
local clock = call('TIME')
local real_now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local now = real_now + (skew or 0)

-- unpack stops near 8,000 values.
local function each_chunk(command, key, values)
  for first = 1, #values, 4000 do call(command, key, unpack(values, first, math.min(first + 3999, #values))) end
end

local function get_all(key, fields)
  if #fields <= 4000 then return #fields > 0 and call('HMGET', key, unpack(fields)) or {} end
  local found = {}
  for i, field in ipairs(fields) do found[i] = call('HGET', key, field) end
  return found
end
`;

const ENVELOPE = String.raw`
local LABELS = '^\1PB.([^\31]*)\31([^\31]*)\31([^\31]*)\31%d*\31([+%d]*)'
local HEADER = '^\1PB(.)([^\31]*)\31([^\31]*)\31([^\31]*)\31(%d*)\31([+%d]*)\31(%d*)\31(%d*)\31(%d*)\31()'

local function wrap_plain(element, id)
  return '\1PB1' .. id .. '\31\31\31' .. now .. '\31\31\31\31\31p\n' .. element
end

-- An element that only starts like an envelope is wrapped whole, under the id given.
local function parse(element, fallback_id)
  local version, id, mark, key, at, due, attempts, crashes, snoozes, rest = element:match(HEADER)
  if not version then return parse(wrap_plain(element, fallback_id)) end
  return { version = version, id = id, mark = mark, key = key, at = at, due = due,
    attempts = attempts, crashes = crashes, snoozes = snoozes, rest = element:sub(rest) }
end

local function format(m)
  return table.concat({ '\1PB' .. m.version .. m.id, m.mark, m.key, m.at, m.due,
    m.attempts, m.crashes, m.snoozes, m.rest }, '\31')
end

local function plus_one(count) return (tonumber(count) or 0) + 1 end
`;

const MOVES = String.raw`
local arriving, returning, done_ids, done_marks, timer_moved_up = {}, {}, {}, {}, false

-- A lane is "first place, next free place, id of the running message"; those behind it are fields of their own.
local function read_lane(key)
  local first, free, running = (call('HGET', lanes, key) or ''):match('^(%d+) (%d+) (.*)$')
  return tonumber(first), tonumber(free), running
end

local function admit(element, id, key)
  if key ~= '' then
    local first, free, running = read_lane(key)
    if not running then call('HSET', lanes, key, '0 0 ' .. id)
    elseif running ~= id then
      call('HINCRBY', meta, 'behind', 1)
      return call('HSET', lanes, key, first .. ' ' .. (free + 1) .. ' ' .. running, key .. '\31' .. free, element)
    end
  end
  arriving[#arriving + 1] = element
end

local function leave_lane(id, key)
  local first, free, running = read_lane(key)
  if running ~= id then return end
  if first == free then return call('HDEL', lanes, key) end
  local successor = call('HGET', lanes, key .. '\31' .. first)
  call('HDEL', lanes, key .. '\31' .. first)
  call('HINCRBY', meta, 'behind', -1)
  call('HSET', lanes, key, (first + 1) .. ' ' .. free .. ' ' .. successor:match(LABELS))
  arriving[#arriving + 1] = successor
end

local function split_ticket(text) return text:sub(13), text:sub(1, 12) end

local function next_due()
  return tonumber(call('ZRANGE', timers, 0, 0, 'WITHSCORES')[2])
end

-- The clock is read in whole milliseconds, so one more keeps a delay from ending early.
local function due_after(delay) return delay > 0 and now + delay + 1 or now end

local function postpone(m, due)
  m.due = due
  if due <= now then return admit(format(m), m.id, m.key) end
  timer_moved_up = timer_moved_up or due < (next_due() or math.huge)
  -- Equal scores sort by member, so a ticket keeps messages that are due together in their order.
  local ticket = ('%012.0f'):format(call('HINCRBY', meta, 'tickets', 1) % 1e12)
  call('ZADD', timers, due, ticket .. m.id)
  call('HSET', delayed, m.id, ticket .. format(m))
end

local function finish(id, mark, key)
  if key ~= '' then leave_lane(id, key) end
  if mark == '' then return end
  done_ids[#done_ids + 1] = id
  done_marks[#done_marks + 1] = id
  done_marks[#done_marks + 1] = 'd' .. mark:sub(2)
end

local function cause_of(label) return redis.sha1hex(label):sub(1, 12) end

local function bury(m, label, failure)
  if m.key ~= '' then leave_lane(m.id, m.key) end
  if m.mark ~= '' then call('HSET', ids, m.id, 'x' .. m.mark:sub(2)) end
  local place = now .. '\31' .. m.id
  call('ZADD', dead, 0, '\31' .. place, 0, cause_of(label) .. '\31' .. place)
  call('HSET', letters, m.id, cmsgpack.pack(now, label, failure, format(m)))
  call('ZINCRBY', causes, 1, label)
end

-- Writes what the functions above have gathered, with one command for each kind.
local function commit()
  if #done_ids > 0 then
    each_chunk('HSET', ids, done_marks)
    call('RPUSH', finished, cmsgpack.pack(now, done_ids))
    call('HINCRBY', meta, 'remembered', #done_ids)
  end
  each_chunk(newest_left and 'LPUSH' or 'RPUSH', list, arriving)
  local reversed = {}
  for i = #returning, 1, -1 do reversed[#reversed + 1] = returning[i] end
  each_chunk(newest_left and 'RPUSH' or 'LPUSH', list, reversed)
  arriving, returning, done_ids, done_marks = {}, {}, {}, {}
end

-- Forgets finished ids past the window or the limit, a bounded number at a time. Returns when to call again.
local function forget_ids()
  local remembered, forgotten = tonumber(call('HGET', meta, 'remembered') or 0), 0
  while remembered > 0 do
    if forgotten > 5000 then return now end
    local _, finished_at = cmsgpack.unpack_one(call('LINDEX', finished, 0))
    local expiry = finished_at + (window or ${DEFAULT_DEDUPE_WINDOW_MS})
    if expiry > now and remembered <= tonumber(limit or ${DEFAULT_DEDUPE_LIMIT}) then return expiry end
    local _, expired = cmsgpack.unpack(call('LPOP', finished))
    each_chunk('HDEL', ids, expired)
    forgotten = forgotten + #expired
    remembered = call('HINCRBY', meta, 'remembered', -#expired)
  end
end

-- A consumer keeps claiming while the list has messages, so only a change from empty needs a call.
local function wake_consumers(regardless)
  if regardless or timer_moved_up or (length_before == 0 and call('EXISTS', list) == 1) then
    call('PUBLISH', ARGV[2], '')
  end
end
`;

export function shardScript(flags: ScriptFlag[], lua: string): Script {
  return script(flags, STATE + ENVELOPE + MOVES + lua);
}

export function shardArguments(link: RedisLink, shard: Shard, request: object): Argument[] {
  return [JSON.stringify(request), link.channel(shard.wakeChannel)];
}

export function runOnShard<Reply>(
  link: RedisLink,
  shard: Shard,
  code: Script,
  request: object,
): Promise<Reply> {
  return link.run(shard.list, (primary) =>
    primary.evaluate(code, shard.keys, shardArguments(link, shard, request)),
  );
}

/** For changes that a caller relies on afterwards: like a push, they wait for the replicas. */
export function changeShard<Reply>(
  link: RedisLink,
  shard: Shard,
  code: Script,
  request: object,
): Promise<Reply> {
  return link.run(shard.list, (primary, replicateBy) =>
    primary.evaluate(code, shard.keys, shardArguments(link, shard, request), { replicateBy }),
  );
}
