import { CHILDREN } from '../flow-children.js';
import { DEBOUNCES } from './debounces.js';
import { HEADER } from './header.js';
import { DETAILS, IDS } from './ids.js';
import { JOBS } from './jobs.js';
import { luaModule } from './module.js';
import { LANES, READY } from './ready.js';
import { SHARD } from './shard.js';
import { SIGHTINGS } from './sightings.js';

const CANCELLATION_KEPT_MS = 3_600_000;

/** The ways in which a message leaves its queue, other than as a dead letter. */
export const ENDINGS = luaModule(
  [SHARD, HEADER, SIGHTINGS, READY, LANES, DETAILS, IDS, CHILDREN, DEBOUNCES, JOBS],
  String.raw`
local Endings = {}

function Endings.delete_body(shard, message)
  if message.body ~= '' then call('HDEL', shard.keys.bodies, message.body) end
end

local function free(shard, message)
  Lanes.leave(shard, message)
  Debounces.close(shard, message)
  Endings.delete_body(shard, message)
end

-- Frees what an unfinished message occupies, and leaves its id alone.
function Endings.release(shard, message)
  free(shard, message)
  Children.abandon(shard, Header.rest(message))
end

function Endings.finish(shard, message)
  free(shard, message)
  if message.mark == Code.mark.tracked then append(Shard.pending(shard, Ids.forget_finished), message.id)
  elseif message.mark ~= '' then
    Ids.remember(shard, message.id, Code.marker.done .. message.mark:sub(2))
    if Header.is_tracked(message) then Jobs.delete_copy(shard, message.id) end
  elseif message.attempts ~= '' then Details.clear(shard, { message.id }) end
end

-- Finishes a message whose listener has succeeded in a process that had lost its lease. Returns whether there was one.
function Endings.finish_if_done_late(shard, message)
  local attempt = table.concat({ message.id, message.at, tonumber(message.attempts) or 0, tonumber(message.snoozes) or 0 }, '\31')
  local note = Details.get_kept(shard, Code.detail.late, attempt)
  if not note then return false end
  local ending = cjson.decode(note)
  message.started_at = ending.startedAt
  if ending.keepFinished then Jobs.keep(shard, message, ending.result, ending.progress) end
  if ending.keepResult then Details.keep_for(shard, Code.detail.result, message.id, ending.result, ending.keepResult) end
  Endings.finish(shard, message)
  Shard.count(shard, 'completed', 1)
  return true
end

-- Leaves no trace of the message, so its id is free again.
function Endings.discard(shard, message)
  Endings.release(shard, message)
  Ids.forget(shard, { message.id })
  if Header.is_tracked(message) then Jobs.delete_record(shard, message.id) end
end

-- Keeps a detail for as long as a cancellation is remembered.
function Endings.note(shard, kind, id, value)
  local kept_for = math.min(Shard.dedupe_rules(shard), ${CANCELLATION_KEPT_MS})
  if kept_for > 0 then Details.keep_for(shard, kind, id, value, kept_for) end
end

-- Lets client.job say for a while that the message was canceled. The reason is 'expired', or empty.
function Endings.note_cancellation(shard, id, reason)
  Jobs.delete_record(shard, id)
  Endings.note(shard, Code.detail.canceled, id, reason)
end

function Endings.cancel(shard, message, reason)
  Endings.discard(shard, message)
  if message.mark ~= '' then Endings.note_cancellation(shard, message.id, reason) end
end

-- Finding a waiting message would take a search, so it stays in place under a tombstone: "ticket, count". A message
-- that takes the id afterwards gets a later ticket as its copy number, which the tombstone does not cover.
local function read_tombstone(shard, id)
  if shard.meta.canceled == 0 then return nil end
  local stored = call('HGET', shard.keys.tombstones, id)
  if not stored then return nil end
  local count, ticket = Shard.split_ticket(stored)
  return ticket, tonumber(count)
end

function Endings.add_tombstone(shard, id)
  local _, count = read_tombstone(shard, id)
  call('HSET', shard.keys.tombstones, id, Shard.ticket(shard) .. ((count or 0) + 1))
  Shard.count(shard, 'canceled', 1)
end

-- Gives a new message a copy number if a canceled one with its id may still exist: under a tombstone, or running and
-- holding its order key.
function Endings.number_copy(shard, message)
  if shard.meta.aborting == 0 and not read_tombstone(shard, message.id) then return end
  message.copy = Shard.ticket(shard)
  Header.format(message)
end

function Endings.is_canceled(shard, message)
  local ticket = read_tombstone(shard, message.id)
  return ticket ~= nil and (tonumber(message.copy) or 0) < tonumber(ticket)
end

function Endings.is_expired(shard, message)
  return (tonumber(message.expires) or math.huge) < shard.now
end

function Endings.is_void(shard, message) return Endings.is_canceled(shard, message) or Endings.is_expired(shard, message) end

-- For a message that was just taken from where it waited. If it is canceled, expired or done, this ends it and returns true.
function Endings.end_if_void(shard, message)
  if Endings.is_canceled(shard, message) then
    local ticket, count = read_tombstone(shard, message.id)
    if count > 1 then call('HSET', shard.keys.tombstones, message.id, ticket .. (count - 1))
    else call('HDEL', shard.keys.tombstones, message.id) end
    Shard.count(shard, 'canceled', -1)
    Endings.release(shard, message)
    return true
  end
  if message.crashes ~= '' and Endings.finish_if_done_late(shard, message) then return true end
  if not Endings.is_expired(shard, message) then return false end
  Endings.cancel(shard, message, 'expired')
  Shard.count(shard, 'expired', 1)
  return true
end

-- Once a shard is empty, it no longer needs the flags that slow its claims down.
function Endings.tidy(shard)
  local meta, keys = shard.meta, shard.keys
  if not (meta.largest or meta.inspect or meta.canceled > 0 or meta.aborting > 0) then return end
  if call('EXISTS', keys.list, keys.timers, keys.lanes, keys.rotation, keys.suspects, keys.holders) > 0 then return end
  call('HDEL', keys.meta, 'largest', 'inspect', 'canceled', 'aborting')
  call('UNLINK', keys.tombstones)
end

-- Removes canceled and expired messages from the old end of the list, which a queue without consumers needs.
-- Returns how many.
function Endings.sweep(shard)
  local removed = 0
  while removed < 1000 and (shard.meta.canceled > 0 or shard.meta.inspect) do
    local message = Header.parse(Ready.oldest(shard) or '')
    if not message or not Endings.end_if_void(shard, message) then break end
    Sightings.advance(shard, #Ready.pop(shard, 1))
    Shard.commit(shard)
    removed = removed + 1
  end
  Details.expire(shard)
  return removed
end
`,
);
