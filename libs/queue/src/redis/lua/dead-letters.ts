import { ENDINGS } from './endings.js';
import { HEADER } from './header.js';
import { DETAILS, IDS } from './ids.js';
import { luaModule } from './module.js';
import { LANES } from './ready.js';
import { SHARD } from './shard.js';

/** What a dead letter takes in Redis beside its texts. */
const LETTER_OVERHEAD_BYTES = 400;

/**
 * `letters` has each dead letter by id. The index `dead` has two members for it, "cause, time, id" and the same with
 * no cause, so that a page of all letters or of one cause is one range.
 */
export const DEAD_LETTERS = luaModule(
  [SHARD, HEADER, LANES, DETAILS, IDS, ENDINGS],
  String.raw`
local DeadLetters = {}

function DeadLetters.cause_of(label) return redis.sha1hex(label):sub(1, 12) end

function DeadLetters.id_of(member) return member:match('([^\31]*)$') end

-- The time of the newest letter, or 0.
function DeadLetters.newest(shard)
  local member = call('ZRANGE', shard.keys.dead, '(\32', '[\31', 'BYLEX', 'REV', 'LIMIT', 0, 1)[1]
  return member and tonumber(member:match('%d+')) or 0
end

-- Junk may take only so many bytes. Past them a large payload is cut to its start, and then nothing is kept.
local function make_room_for_junk(shard, message, bytes, most_bytes)
  local room = most_bytes - tonumber(call('HGET', shard.keys.meta, 'junkBytes') or 0)
  if bytes + Header.body_size(message) <= room then return bytes + Header.body_size(message) end
  Endings.delete_body(shard, message)
  return bytes <= room and bytes or nil
end

-- The error has a label and the failure's JSON. For junk, most_junk_bytes is given. Returns whether it was kept.
function DeadLetters.add(shard, message, error, most_junk_bytes)
  local junk_bytes = 0
  if most_junk_bytes then
    local bytes = #message.element + #error.failure + #error.label + ${LETTER_OVERHEAD_BYTES}
    junk_bytes = make_room_for_junk(shard, message, bytes, most_junk_bytes)
    if not junk_bytes then
      Endings.discard(shard, message)
      Shard.count(shard, 'droppedLetters', 1)
      return false
    end
    Shard.count(shard, 'junkBytes', junk_bytes)
  end
  Lanes.leave(shard, message)
  Ids.mark(shard, message, Code.marker.dead)
  Details.clear(shard, { message.id })
  Children.note_death(shard, Header.rest(message), true)
  -- Each script's letters get a later time than all earlier ones, so that asOf separates seen letters from new ones.
  if not shard.failed_at then
    shard.failed_at = math.max(shard.now, (call('HGET', shard.keys.meta, 'failedAt') or 0) + 1)
    Shard.set(shard, 'failedAt', shard.failed_at)
  end
  local place = shard.failed_at .. '\31' .. message.id
  call('ZADD', shard.keys.dead, 0, '\31' .. place, 0, DeadLetters.cause_of(error.label) .. '\31' .. place)
  local letter = cmsgpack.pack(shard.failed_at, error.label, error.failure, Header.format(message), junk_bytes, message.started_at or false)
  call('HSET', shard.keys.letters, message.id, letter)
  call('ZINCRBY', shard.keys.causes, 1, error.label)
  return true
end

function DeadLetters.read(shard, id)
  local packed = call('HGET', shard.keys.letters, id)
  if not packed then return nil end
  local failed_at, label, failure, element, junk_bytes, started_at = cmsgpack.unpack(packed)
  return { failed_at = failed_at, label = label, failure = failure, message = Header.parse(element), junk_bytes = junk_bytes or 0,
    started_at = started_at or false }
end

function DeadLetters.remove(shard, letter)
  local place = letter.failed_at .. '\31' .. letter.message.id
  call('HDEL', shard.keys.letters, letter.message.id)
  call('ZREM', shard.keys.dead, '\31' .. place, DeadLetters.cause_of(letter.label) .. '\31' .. place)
  if tonumber(call('ZINCRBY', shard.keys.causes, -1, letter.label)) <= 0 then call('ZREM', shard.keys.causes, letter.label) end
  Shard.count(shard, 'junkBytes', -letter.junk_bytes)
end
`,
);
