import { DEFAULT_DEDUPE_LIMIT, DEFAULT_DEDUPE_WINDOW_MS, LARGE_MESSAGE_BYTES } from '../../options.js';
import { SHARD_PARTS } from '../keys.js';
import { luaModule } from './module.js';

/** A script gets the list and `meta`, or the list and all its parts. Any keys of its own follow. */
const ALL_KEYS = SHARD_PARTS.length + 1;

/** The `shard` table that the other modules take: the keys, the `meta` hash, the clock and the writes to come. */
export const SHARD = luaModule(
  [],
  String.raw`
local Shard = {}

-- The other keys are named like meta.
local KEY_NAMES = {
  __index = function(keys, part)
    keys[part] = keys.meta:sub(1, -#'meta' - 1) .. part
    return keys[part]
  end,
}

function Shard.open(keys)
  -- A script has no rollback, so a list of the wrong type has to fail before the first write.
  local length = call('LLEN', keys[1])
  local meta = call('HMGET', keys[2], 'paused', 'newestLeft', 'skew', 'window', 'limit', 'largest', 'restUntil',
    'owner', 'canceled', 'inspect', 'offer', 'aborting', 'sightings', 'popped', 'remembered', 'inLines', 'nextExpiry',
    'groupRules', 'onChildFailure', 'track')
  local clock = call('TIME')
  local real_now = clock[1] * 1000 + math.floor(clock[2] / 1000)
  return {
    keys = setmetatable({ list = keys[1], meta = keys[2] }, KEY_NAMES),
    extra_keys = { unpack(keys, #keys < ${ALL_KEYS} and 3 or ${ALL_KEYS + 1}) },
    meta = {
      paused = meta[1], newestLeft = meta[2], window = tonumber(meta[4]), limit = tonumber(meta[5]),
      largest = tonumber(meta[6]), restUntil = tonumber(meta[7]), owner = meta[8], canceled = tonumber(meta[9]) or 0,
      inspect = meta[10], offer = meta[11], aborting = tonumber(meta[12]) or 0, sightings = meta[13],
      popped = tonumber(meta[14]) or 0, remembered = tonumber(meta[15]) or 0, inLines = tonumber(meta[16]) or 0,
      nextExpiry = tonumber(meta[17]), groupRules = meta[18], onChildFailure = meta[19] or nil,
      track = meta[20],
    },
    length_at_start = length,
    real_now = real_now,
    microseconds = clock[2] % 1000,
    -- Tests can move this clock. Leases keep to the real one.
    now = real_now + (meta[3] or 0),
    pending = {},
  }
end

-- Sets a field of the meta hash, or deletes it if the value is nil.
function Shard.set(shard, field, value)
  shard.meta[field] = value
  if value then call('HSET', shard.keys.meta, field, value) else call('HDEL', shard.keys.meta, field) end
end

function Shard.count(shard, field, change)
  if change ~= 0 then shard.meta[field] = call('HINCRBY', shard.keys.meta, field, change) end
end

-- Twelve digits that sort after those of every earlier ticket.
function Shard.ticket(shard)
  return ('%012.0f'):format(call('HINCRBY', shard.keys.meta, 'tickets', 1) % 1e12)
end

-- Returns what follows the ticket at the start of the text, and the ticket.
function Shard.split_ticket(text) return text:sub(13), text:sub(1, 12) end

function Shard.dedupe_rules(shard)
  return shard.meta.window or ${DEFAULT_DEDUPE_WINDOW_MS}, shard.meta.limit or ${DEFAULT_DEDUPE_LIMIT}
end

-- Elements are popped before their sizes are known, so the shard remembers its largest.
function Shard.note_size(shard, bytes)
  if bytes > (shard.meta.largest or ${LARGE_MESSAGE_BYTES}) then Shard.set(shard, 'largest', bytes) end
end

-- How many elements can be read without passing so many bytes. It is at least one.
function Shard.count_within(shard, bytes)
  return math.max(1, math.floor(bytes / (shard.meta.largest or ${LARGE_MESSAGE_BYTES})))
end

-- One command for many values is far quicker than one for each. This returns the list of values that the next
-- commit hands to write(shard, values). If there is none yet, it starts as the list that is given, or empty.
function Shard.pending(shard, write, initial)
  local values = shard.pending[write]
  if not values then
    values = initial or {}
    shard.pending[write] = values
    append(shard.pending, write)
  end
  return values
end

-- Adds to the pending values, and may keep the list.
function Shard.add_pending(shard, write, additions)
  local values = Shard.pending(shard, write, additions)
  if values == additions then return end
  for i = 1, #additions do values[#values + 1] = additions[i] end
end

function Shard.commit(shard)
  while shard.pending[1] do
    local pending = shard.pending
    shard.pending = {}
    for _, write in ipairs(pending) do write(shard, pending[write]) end
  end
end
`,
);
