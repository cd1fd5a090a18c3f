import { HEADER } from './header.js';
import { DETAILS } from './ids.js';
import { luaModule } from './module.js';
import { SHARD } from './shard.js';

/** While Redis is short of memory, a finished job stays only long enough for those who wait for it. */
const KEPT_WHEN_SHORT_MS = 10_000;
const STEP = 2000;
/** Every process that waits for any job of the queue gets an announced result, so only a small one is announced. */
const MOST_ANNOUNCED_BYTES = 512;

/**
 * A waiting message cannot be found by its id, so a tracked one has a copy among the details until it ends. If its
 * listener keeps finished jobs, a record then takes the copy's place, and `history` has its id by the time of its end.
 */
export const JOBS = luaModule(
  [SHARD, HEADER, DETAILS],
  String.raw`
local Jobs = {}

function Jobs.store_copy(shard, message)
  if Header.is_tracked(message) then Details.set(shard, Code.detail.copy, message.id, message.element) end
end

-- Marks the elements of a producer that does not know that the queue's listener keeps jobs.
function Jobs.track_all(shard, elements, verdicts)
  local markers = {}
  for i = 1, #elements do
    local start, id, mark, rest_at = elements[i]:match('^(\1PB%d([^\31]*)\31)([^\31]?)()')
    if mark == Code.mark.chosen then elements[i] = start .. Code.mark.chosenAndTracked .. elements[i]:sub(rest_at)
    elseif mark == '' and (verdicts[i] or Code.verdict.pushed) == Code.verdict.pushed then
      elements[i] = start .. Code.mark.tracked .. elements[i]:sub(rest_at)
      append(markers, id)
      append(markers, Code.marker.waiting)
    end
  end
  Bulk.write('HSET', shard.keys.ids, markers)
end

-- For the tracked ones among the elements that a push takes.
function Jobs.store_copies(shard, elements, verdicts)
  local values, count = {}, 0
  local pattern = '^\1PB%d([^\31]*)\31[' .. Code.mark.tracked .. Code.mark.chosenAndTracked .. ']'
  for i = 1, #elements do
    local id = (verdicts[i] or Code.verdict.pushed) == Code.verdict.pushed and elements[i]:match(pattern)
    if id then values[count + 1], values[count + 2], count = Code.detail.copy .. id, elements[i], count + 2 end
  end
  Bulk.write('HSET', shard.keys.details, values)
end

local function delete_details(shard, fields) Bulk.write('HDEL', shard.keys.details, fields) end

function Jobs.delete_copy(shard, id) append(Shard.pending(shard, delete_details), Code.detail.copy .. id) end

local function write_records(shard, ids_and_records)
  local entries, now = {}, ('%d'):format(shard.now)
  for i = 1, #ids_and_records, 2 do
    entries[i], entries[i + 1] = now, ids_and_records[i]
    ids_and_records[i] = Code.detail.job .. ids_and_records[i]
  end
  Bulk.write('HSET', shard.keys.details, ids_and_records)
  Bulk.write('ZADD', shard.keys.history, entries)
end

local function announce(shard, ids_and_results)
  call('PUBLISH', shard.job_channel, 'done\31' .. table.concat(ids_and_results, '\31'))
end

-- The job has a message's id, mark and element, and when it started. The progress may be nil.
function Jobs.keep(shard, job, result, progress)
  local values = Shard.pending(shard, write_records)
  local count = #values
  values[count + 1] = job.id
  values[count + 2] = cmsgpack.pack(job.element, shard.now, job.started_at or false, result, progress or false)
  if not shard.job_channel then return end
  -- An id that the producer chose may belong to a later job by the time that the announcement is read.
  local has_result = job.mark == Code.mark.tracked and #result <= ${MOST_ANNOUNCED_BYTES}
  local news = Shard.pending(shard, announce)
  count = #news
  news[count + 1], news[count + 2] = job.id, has_result and result or ''
end

-- For a message that ends unfinished. An earlier job that had its id must not pass for it.
function Jobs.delete_record(shard, id)
  if call('ZREM', shard.keys.history, id) == 1 then call('HDEL', shard.keys.details, Code.detail.job .. id) end
end

function Jobs.read_records(shard, ids)
  local fields = {}
  for i = 1, #ids do fields[i] = Code.detail.job .. ids[i] end
  return Bulk.read(shard.keys.details, fields)
end

function Jobs.unpack_record(packed)
  local element, finished_at, started_at, result, progress = cmsgpack.unpack(packed)
  return { element = element, finished_at = finished_at, started_at = started_at, result = result, progress = progress }
end

-- Removes up to a step of the oldest finished jobs. Returns how many.
function Jobs.remove_oldest(shard, count)
  count = math.min(count, ${STEP})
  if count <= 0 then return 0 end
  local fields = call('ZRANGE', shard.keys.history, 0, count - 1)
  for i = 1, #fields do fields[i] = Code.detail.job .. fields[i] end
  delete_details(shard, fields)
  return call('ZREMRANGEBYRANK', shard.keys.history, 0, count - 1)
end

-- Applies a listener's keepFinished. Returns when to call again.
function Jobs.expire(shard, kept, is_memory_short)
  local age, history = is_memory_short and math.min(kept.age, ${KEPT_WHEN_SHORT_MS}) or kept.age, shard.keys.history
  local surplus = math.max(call('ZCARD', history) - kept.count, call('ZCOUNT', history, '-inf', shard.now - age))
  if Jobs.remove_oldest(shard, surplus) < surplus then return shard.now end
  local oldest = call('ZRANGE', history, 0, 0, 'WITHSCORES')[2]
  return oldest and oldest + age
end
`,
);
