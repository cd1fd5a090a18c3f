// Each script gets the same keys, which share a Cluster slot. All run at `maxmemory` too, since a backlog can only
// drain through commits.
export const KEY_NAMES = ['state', 'copies', 'binaries', 'ages', 'webhook-ages', 'chain'] as const;

const HEADER = `#!lua flags=allow-oom
-- copies: a hash from a commit's id to its signed SQL. binaries: a hash from "id:0", "id:1" and so on to bytes.
-- ages and webhook_ages: those ids, by the state's "age" when they were saved.
-- chain: "position previous id first_row" for each confirmed commit, by position.
local state, copies, binaries, ages, webhook_ages, chain = unpack(KEYS)

local function number(field, default) return tonumber(redis.call('HGET', state, field)) or default or 0 end
`;

const TRIMMING = `
-- What Redis needs for a commit beside its SQL, roughly.
local OVERHEAD = 300

local function count(id, bytes)
  redis.call('HINCRBY', state, 'bytes', bytes)
  if id:sub(-1) == 'w' then redis.call('HINCRBY', state, 'webhook_bytes', bytes) end
end

local function drop(id)
  if redis.call('ZREM', id:sub(-1) == 'w' and webhook_ages or ages, id) == 0 then return end
  count(id, -OVERHEAD - redis.call('HSTRLEN', copies, id))
  redis.call('HDEL', copies, id)
  local place = 0
  while redis.call('HEXISTS', binaries, id .. ':' .. place) == 1 do
    count(id, -redis.call('HSTRLEN', binaries, id .. ':' .. place))
    redis.call('HDEL', binaries, id .. ':' .. place)
    place = place + 1
  end
end

local function oldest(from) return redis.call('ZRANGE', from, 0, 0)[1] end

-- Webhooks give way first through their own budget, which is the first to shrink as Redis fills. The whole budget
-- drops the oldest copy of either kind, or old payments that fill it would leave no room for any new webhook.
local function fit_budget()
  while number('webhook_bytes') > number('webhook_budget', math.huge) and oldest(webhook_ages) do
    drop(oldest(webhook_ages))
  end
  while number('bytes') > number('budget', math.huge) do
    local id, webhook_id = oldest(ages), oldest(webhook_ages)
    -- An id begins with its time.
    if not id or (webhook_id and webhook_id < id) then id = webhook_id end
    if not id then return end
    drop(id)
  end
end
`;

/** ARGV: id, copy, binaries. Returns the state. A copy that could never fit is left out, so that it pushes out no others. */
export const SAVE = `${HEADER}${TRIMMING}
local id, size = ARGV[1], OVERHEAD
for place = 2, #ARGV do size = size + #ARGV[place] end
local is_webhooks = id:sub(-1) == 'w'
drop(id)
if size < number(is_webhooks and 'webhook_budget' or 'budget', math.huge) then
  redis.call('HSET', copies, id, ARGV[2])
  for place = 3, #ARGV do redis.call('HSET', binaries, id .. ':' .. (place - 3), ARGV[place]) end
  redis.call('ZADD', is_webhooks and webhook_ages or ages, number('age'), id)
  count(id, size)
  fit_budget()
end
return redis.call('HGETALL', state)`;

/** ARGV: id. */
export const DROP = `${HEADER}${TRIMMING}
drop(ARGV[1])`;

/** ARGV: id, the SHA-1 of the copy that was read, the new copy, the binaries to empty. Returns 0 if the copy has changed meanwhile. */
export const REPLACE = `${HEADER}${TRIMMING}
local old = redis.call('HGET', copies, ARGV[1])
if not old then return 1 end
if redis.sha1hex(old) ~= ARGV[2] then return 0 end
redis.call('HSET', copies, ARGV[1], ARGV[3])
count(ARGV[1], #ARGV[3] - #old)
for place = 4, #ARGV do
  local field = ARGV[1] .. ':' .. ARGV[place]
  count(ARGV[1], -redis.call('HSTRLEN', binaries, field))
  redis.call('HSET', binaries, field, '')
end
return 1`;

/**
 * ARGV: a number of milliseconds. Returns the ids of at least those copies that were saved within that time. The
 * state's age never runs faster than the clock, so no such copy has a lower age than the one that is asked for.
 */
export const LIST = `${HEADER}
local lowest = math.max(0, number('age') - tonumber(ARGV[1]))
return { redis.call('ZRANGE', ages, lowest, '+inf', 'BYSCORE'), redis.call('ZRANGE', webhook_ages, lowest, '+inf', 'BYSCORE') }`;

/** ARGV: the number of ids, the ids, and texts. Returns the ids of the copies that hold one of the texts. */
export const FIND = `${HEADER}
local last_id, found = tonumber(ARGV[1]) + 1, {}
for place = 2, last_id do
  local copy = redis.call('HGET', copies, ARGV[place]) or ''
  for text = last_id + 1, #ARGV do
    if copy:find(ARGV[text], 1, true) then
      table.insert(found, ARGV[place])
      break
    end
  end
end
return found`;

/** ARGV: epoch, then links in order. Returns 0 if healing has begun since the commit's epoch. */
export const CONFIRM = `${HEADER}
if number('epoch') ~= tonumber(ARGV[1]) then return 0 end
for place = 2, #ARGV do
  local position, id = ARGV[place]:match('^(%d+) %d+ (%w+)')
  if tonumber(position) > number('position') then
    redis.call('ZADD', chain, position, ARGV[place])
    redis.call('HSET', state, 'position', position, 'last_id', id)
  end
end
-- Another processor may have confirmed these links, and a WAIT passes at once after a script that wrote nothing.
redis.call('HINCRBY', state, 'confirmations', 1)
return 1`;

/** ARGV: the epoch and `healing` that were read, the new epoch, the server. Returns 0 if the state has changed. */
export const BEGIN_HEALING = `${HEADER}
if number('epoch') ~= tonumber(ARGV[1]) or (redis.call('HGET', state, 'healing') or '') ~= ARGV[2] then return 0 end
redis.call('HSET', state, 'epoch', ARGV[3], 'healing', ARGV[4])
return 1`;

/** ARGV: epoch, from, to, cause. Widens the loss that this healing has found. */
export const NOTE_LOSS = `${HEADER}
if number('epoch') ~= tonumber(ARGV[1]) or redis.call('HEXISTS', state, 'healing') == 0 then return end
if tonumber(ARGV[2]) < number('lost_from', math.huge) then redis.call('HSET', state, 'lost_from', ARGV[2]) end
if tonumber(ARGV[3]) > number('lost_to', -1) then redis.call('HSET', state, 'lost_to', ARGV[3]) end
redis.call(ARGV[4] == 'webhooks_lost' and 'HSETNX' or 'HSET', state, 'lost_cause', ARGV[4])`;

/** ARGV: epoch, server, sequence floor. */
export const END_HEALING = `${HEADER}
if number('epoch') ~= tonumber(ARGV[1]) then return end
redis.call('HSET', state, 'server', ARGV[2], 'sequence_floor', ARGV[3])
redis.call('HDEL', state, 'healing', 'lost_from', 'lost_to', 'lost_cause')`;

/** ARGV: budget, webhook budget. */
export const SET_BUDGET = `${HEADER}${TRIMMING}
redis.call('HSET', state, 'budget', ARGV[1], 'webhook_budget', ARGV[2])
fit_budget()`;

/** ARGV: now, the longest step, how long a copy is kept. Returns 1 if there is more to drop. */
export const AGE = `${HEADER}${TRIMMING}
local MOST = 2000
local now = tonumber(ARGV[1])
local age = number('age') + math.max(0, math.min(now - number('aged_at', now), tonumber(ARGV[2])))
if redis.call('EXISTS', copies, chain) == 0 then return 0 end
redis.call('HSET', state, 'age', age, 'aged_at', ARGV[1])
local dropped = 0
for _, from in ipairs({ ages, webhook_ages }) do
  for _, id in ipairs(redis.call('ZRANGE', from, '-inf', age - tonumber(ARGV[3]), 'BYSCORE', 'LIMIT', 0, MOST)) do
    drop(id)
    dropped = dropped + 1
  end
end
while dropped < 3 * MOST do
  local first = redis.call('ZRANGE', chain, 0, 0)[1]
  if not first or redis.call('HEXISTS', copies, first:match('^%d+ %d+ (%w+)')) == 1 then break end
  redis.call('ZREM', chain, first)
  dropped = dropped + 1
end
return dropped >= MOST and 1 or 0`;

/** Without `server`, an old primary is accepted too. */
export const DISCARD = `${HEADER}
local discarded = redis.call('HLEN', copies)
redis.call('UNLINK', copies, binaries, ages, webhook_ages, chain)
redis.call('HDEL', state, 'bytes', 'webhook_bytes', 'server')
return discarded`;
