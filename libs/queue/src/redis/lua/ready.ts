import { HEADER } from './header.js';
import { LINES } from './lines.js';
import { luaModule } from './module.js';
import { ROTATION } from './rotation.js';
import { SHARD } from './shard.js';
import { SIGHTINGS } from './sightings.js';

/** Where messages wait that could run now: the list, or a line. */
export const READY = luaModule(
  [SHARD, ROTATION, LINES, SIGHTINGS],
  String.raw`
local Ready = {}

local function write_arrivals(shard, elements)
  Bulk.write(shard.meta.newestLeft and 'LPUSH' or 'RPUSH', shard.keys.list, elements)
end

local function write_returns(shard, elements)
  local reversed = {}
  for i = #elements, 1, -1 do append(reversed, elements[i]) end
  Bulk.write(shard.meta.newestLeft and 'RPUSH' or 'LPUSH', shard.keys.list, reversed)
  Sightings.advance(shard, -#elements)
end

-- The elements that the next commit adds at the new end of the list.
function Ready.arrivals(shard) return Shard.pending(shard, write_arrivals) end

function Ready.add_all(shard, elements) Shard.add_pending(shard, write_arrivals, elements) end

-- The elements that the next commit puts back at the old end of the list.
function Ready.returns(shard) return Shard.pending(shard, write_returns) end

function Ready.add(shard, message)
  local line = Lines.name_for(message)
  if line then Lines.add(shard, line, message.element, 'back') else append(Ready.arrivals(shard), message.element) end
end

-- Puts a message back in front of those that came after it.
function Ready.restore(shard, message)
  local line = Lines.name_for(message)
  if line then Lines.add(shard, line, message.element, 'front') else append(Ready.returns(shard), message.element) end
end

-- Pops the oldest elements of the list. The caller passes their number to Sightings.advance once it has read their ages.
function Ready.pop(shard, count)
  return call(shard.meta.newestLeft and 'RPOP' or 'LPOP', shard.keys.list, count) or {}
end

function Ready.oldest(shard)
  return call('LINDEX', shard.keys.list, shard.meta.newestLeft and -1 or 0)
end

function Ready.any(shard)
  return call('EXISTS', shard.keys.list) == 1 or Rotation.next_score(shard) ~= nil
end

-- A consumer keeps claiming while there is work, so only work that is new to it needs a call.
function Ready.wake(shard, channel, regardless)
  local may_be_new = shard.line_opened or (shard.length_at_start == 0 and not shard.handed_off)
  if regardless or shard.timer_moved_up or (may_be_new and Ready.any(shard)) then call('PUBLISH', channel, '') end
end
`,
);

/**
 * Messages with one order key form a lane, of which only the first is ready or running. In the `lanes` hash a lane
 * is "first place, next free place, the message that has the key", and each message behind it a field of its own.
 */
export const LANES = luaModule(
  [SHARD, HEADER, READY],
  String.raw`
local Lanes = {}

local function read_lane(shard, key)
  local first, free, holder = (call('HGET', shard.keys.lanes, key) or ''):match('^(%d+) (%d+) (.*)$')
  return tonumber(first), tonumber(free), holder
end

-- Makes the message ready, or has it wait behind the one that has its key.
function Lanes.admit(shard, message)
  local key = message.key
  if key == '' then return Ready.add(shard, message) end
  local first, free, holder = read_lane(shard, key)
  if holder and holder ~= Header.identity(message) then
    Shard.count(shard, 'behind', 1)
    local lane = first .. ' ' .. (free + 1) .. ' ' .. holder
    return call('HSET', shard.keys.lanes, key, lane, key .. '\31' .. free, message.element)
  end
  if not holder then call('HSET', shard.keys.lanes, key, '0 0 ' .. Header.identity(message)) end
  Ready.add(shard, message)
end

function Lanes.first_waiting(shard, key)
  local first, free = read_lane(shard, key)
  return first ~= free and Header.parse(call('HGET', shard.keys.lanes, key .. '\31' .. first))
end

-- Removes and returns the first message that waits for the key, if any does. With pass_key it gets the key.
function Lanes.shift(shard, key, pass_key)
  local first, free, holder = read_lane(shard, key)
  if first == free then return nil end
  local field = key .. '\31' .. first
  local message = Header.parse(call('HGET', shard.keys.lanes, field))
  call('HDEL', shard.keys.lanes, field)
  call('HSET', shard.keys.lanes, key, (first + 1) .. ' ' .. free .. ' ' .. (pass_key and Header.identity(message) or holder))
  Shard.count(shard, 'behind', -1)
  return message
end

-- Removes and returns the last message that waits for the key, if it has this id.
function Lanes.remove_last(shard, key, id)
  local first, free, holder = read_lane(shard, key)
  local field = first ~= free and key .. '\31' .. (free - 1)
  local message = field and Header.parse(call('HGET', shard.keys.lanes, field))
  if not message or message.id ~= id then return nil end
  call('HDEL', shard.keys.lanes, field)
  call('HSET', shard.keys.lanes, key, first .. ' ' .. (free - 1) .. ' ' .. holder)
  Shard.count(shard, 'behind', -1)
  return message
end

-- Passes the message's key on, if it has it.
function Lanes.leave(shard, message)
  if message.key == '' then return end
  local first, free, holder = read_lane(shard, message.key)
  if holder ~= Header.identity(message) then return end
  if first == free then call('HDEL', shard.keys.lanes, message.key)
  else Ready.add(shard, Lanes.shift(shard, message.key, true)) end
end
`,
);
