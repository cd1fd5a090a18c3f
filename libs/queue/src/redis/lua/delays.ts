import { CHILDREN } from '../flow-children.js';
import { HEADER } from './header.js';
import { luaModule } from './module.js';
import { LANES } from './ready.js';
import { SHARD } from './shard.js';

/** Messages that wait for a time: `timers` has their ids by due time, and `delayed` the messages by id. */
export const DELAYS = luaModule(
  [SHARD, HEADER, LANES, CHILDREN],
  String.raw`
local Delays = {}

function Delays.next_due(shard)
  return tonumber(call('ZRANGE', shard.keys.timers, 0, 0, 'WITHSCORES')[2])
end

local function exact_now(shard) return shard.now + shard.microseconds / 1000 end

-- Timers keep the fraction of a millisecond, so that a delay ends neither early nor later than it must.
function Delays.due_after(shard, delay) return delay > 0 and exact_now(shard) + delay or shard.now end

-- Has the message wait until it is due. Returns false if it is due already, and so has been admitted.
function Delays.schedule(shard, message, due)
  message.due = math.floor(due)
  Header.format(message)
  if due <= shard.now then
    Lanes.admit(shard, message)
    return false
  end
  shard.timer_moved_up = shard.timer_moved_up or due < (Delays.next_due(shard) or math.huge)
  -- Equal scores sort by member, so a ticket keeps messages that are due together in their order.
  local ticket = Shard.ticket(shard)
  call('ZADD', shard.keys.timers, due, ticket .. message.id)
  call('HSET', shard.keys.delayed, message.id, ticket .. message.element)
  return true
end

-- Returns the delayed message with this id, and its ticket.
function Delays.read(shard, id)
  local stored = call('HGET', shard.keys.delayed, id)
  if not stored then return nil end
  local element, ticket = Shard.split_ticket(stored)
  local message = Header.parse(element)
  Header.rest(message)
  return message, ticket
end

-- Removes and returns the delayed message with this id.
function Delays.remove(shard, id)
  local message, ticket = Delays.read(shard, id)
  if not message then return nil end
  call('HDEL', shard.keys.delayed, id)
  call('ZREM', shard.keys.timers, ticket .. id)
  Children.forget(shard, message)
  return message
end

-- The ids of messages that are due within the bounds, soonest first.
function Delays.ids_between(shard, from, to, offset, count)
  local ids = call('ZRANGE', shard.keys.timers, from, to, 'BYSCORE', 'LIMIT', offset, count)
  for i, member in ipairs(ids) do ids[i] = Shard.split_ticket(member) end
  return ids
end

-- Admits a bounded number of the messages that are due. Returns when the next is due.
function Delays.promote(shard)
  local due = Delays.next_due(shard)
  if not due or due > exact_now(shard) then return due end
  local ids = Delays.ids_between(shard, '-inf', exact_now(shard), 0, math.min(1000, Shard.count_within(shard, 2 ^ 26)))
  for _, stored in ipairs(Bulk.read(shard.keys.delayed, ids)) do
    Lanes.admit(shard, Header.parse((Shard.split_ticket(stored))))
  end
  call('ZREMRANGEBYRANK', shard.keys.timers, 0, #ids - 1)
  Bulk.write('HDEL', shard.keys.delayed, ids)
  return Delays.next_due(shard)
end
`,
);
