import { luaModule } from './module.js';
import { SHARD } from './shard.js';

const TRACE_KEPT_MS = 3000;

/** What `client.job` shows beside a message's state. `expiries` says when the results and the cancellations go. */
export const DETAILS = luaModule(
  [SHARD],
  String.raw`
local Details = {}

function Details.get(shard, kind, id) return call('HGET', shard.keys.details, kind .. id) end

function Details.set(shard, kind, id, value) call('HSET', shard.keys.details, kind .. id, value) end

-- Removes the last failure, the progress and the copy of these messages.
function Details.clear(shard, ids)
  if call('EXISTS', shard.keys.details) == 0 then return end
  local fields = {}
  for i, id in ipairs(ids) do
    fields[3 * i - 2], fields[3 * i - 1], fields[3 * i] = Code.detail.failure .. id, Code.detail.progress .. id, Code.detail.copy .. id
  end
  Bulk.write('HDEL', shard.keys.details, fields)
end

local function write_expiring(shard, entries)
  local values, expiries, earliest = {}, {}, shard.meta.nextExpiry or math.huge
  for i, entry in ipairs(entries) do
    values[2 * i - 1], values[2 * i] = entry.field, entry.value
    expiries[2 * i - 1], expiries[2 * i] = entry.expiry, entry.field
    earliest = math.min(earliest, entry.expiry)
  end
  Bulk.write('HSET', shard.keys.details, values)
  Bulk.write('ZADD', shard.keys.expiries, expiries)
  if earliest ~= shard.meta.nextExpiry then Shard.set(shard, 'nextExpiry', earliest) end
end

function Details.keep_for(shard, kind, id, value, milliseconds)
  append(Shard.pending(shard, write_expiring), { field = kind .. id, value = value, expiry = shard.now + milliseconds })
end

-- Reads what keep_for stored, and when it expires. It gives nil once that time has come.
function Details.get_kept(shard, kind, id)
  local expiry = tonumber(call('ZSCORE', shard.keys.expiries, kind .. id))
  if expiry and expiry > shard.now then return Details.get(shard, kind, id), expiry end
end

-- Removes a bounded number of those whose time has come. Returns when to call again.
function Details.expire(shard)
  if not shard.meta.nextExpiry or shard.meta.nextExpiry > shard.now then return shard.meta.nextExpiry end
  local fields = call('ZRANGE', shard.keys.expiries, '-inf', shard.now, 'BYSCORE', 'LIMIT', 0, 4000)
  Bulk.write('HDEL', shard.keys.details, fields)
  Bulk.write('ZREM', shard.keys.expiries, fields)
  Shard.set(shard, 'nextExpiry', tonumber(call('ZRANGE', shard.keys.expiries, 0, 0, 'WITHSCORES')[2]))
  return shard.meta.nextExpiry
end
`,
);

/** The ids that producers chose. `ids` has each one's marker and fingerprint, and `finished` the order to forget them in. */
export const IDS = luaModule(
  [SHARD, DETAILS],
  String.raw`
local Ids = {}

-- Does nothing for a message without a mark.
function Ids.mark(shard, message, marker)
  if message.mark ~= '' then call('HSET', shard.keys.ids, message.id, marker .. message.mark:sub(2)) end
end

local function write_finished(shard, ids_and_markers)
  local ids = {}
  for i = 1, #ids_and_markers / 2 do ids[i] = ids_and_markers[2 * i - 1] end
  if shard.meta.window == 0 then return Ids.forget_finished(shard, ids) end
  Bulk.write('HSET', shard.keys.ids, ids_and_markers)
  call('RPUSH', shard.keys.finished, cmsgpack.pack(shard.now, ids))
  Shard.count(shard, 'remembered', #ids)
end

-- The marker is the letter for done, followed by the fingerprint.
function Ids.remember(shard, id, marker)
  local values = Shard.pending(shard, write_finished)
  local count = #values
  values[count + 1], values[count + 2] = id, marker
end

function Ids.remember_all(shard, ids_and_markers) Shard.add_pending(shard, write_finished, ids_and_markers) end

-- Keeps only the ids that are marked as done.
function Ids.only_done(shard, ids)
  local done = {}
  for i, marker in ipairs(Bulk.read(shard.keys.ids, ids)) do
    if marker and marker:sub(1, 1) == Code.marker.done then append(done, ids[i]) end
  end
  return done
end

function Ids.forget(shard, ids)
  Bulk.write('HDEL', shard.keys.ids, ids)
  Details.clear(shard, ids)
end

-- While a replica is missing, a producer may be waiting to see its message done. So the id is freed, but leaves a trace.
function Ids.forget_finished(shard, ids)
  Ids.forget(shard, ids)
  if not shard.is_replica_missing then return end
  for _, id in ipairs(ids) do Details.keep_for(shard, Code.detail.trace, id, '', ${TRACE_KEPT_MS}) end
end

-- Forgets a bounded number of finished ids that are past the window or the limit. While memory is short, a squeeze
-- gives a lower limit for those that are at least so old. Returns when to call again.
function Ids.expire(shard, squeeze)
  local window, limit = Shard.dedupe_rules(shard)
  local forgotten = 0
  while shard.meta.remembered > 0 do
    if forgotten > 5000 then return shard.now end
    local oldest = call('LINDEX', shard.keys.finished, 0)
    local _, finished_at = cmsgpack.unpack_one(oldest)
    local is_squeezed = squeeze and shard.meta.remembered > squeeze.limit
    local expiry = finished_at + (is_squeezed and math.min(window, squeeze.age) or window)
    if expiry > shard.now and shard.meta.remembered <= limit then return expiry end
    call('LPOP', shard.keys.finished)
    local _, ids = cmsgpack.unpack(oldest)
    -- An id that was forgotten on request may belong to a new message by now.
    local may_be_reused = finished_at <= tonumber(call('HGET', shard.keys.meta, 'forgotAt') or -1)
    Ids.forget(shard, may_be_reused and Ids.only_done(shard, ids) or ids)
    Shard.count(shard, 'remembered', -#ids)
    forgotten = forgotten + #ids
  end
end
`,
);
