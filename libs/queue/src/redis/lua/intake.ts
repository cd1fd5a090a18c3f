import { DEBOUNCES } from './debounces.js';
import { DELAYS } from './delays.js';
import { ENDINGS } from './endings.js';
import { HEADER } from './header.js';
import { IDS } from './ids.js';
import { JOBS } from './jobs.js';
import { LINES } from './lines.js';
import { luaModule } from './module.js';
import { LANES, READY } from './ready.js';
import { SHARD } from './shard.js';

/** Decides which of a push's messages the queue takes, and where each goes. push.ts builds the request. */
export const INTAKE = luaModule(
  [SHARD, HEADER, LINES, READY, LANES, DELAYS, IDS, ENDINGS, DEBOUNCES, JOBS],
  String.raw`
local Intake = {}

-- Ends the message that waits under this one's debounce key. Returns when the maxWait of their series ends.
local function replace_debounced(shard, message)
  local pending = Debounces.read(shard, message.debounce)
  if not pending or Endings.is_canceled(shard, pending) then return nil end
  if pending.digest and pending.id ~= message.id then Endings.note(shard, Code.detail.replaced, pending.id, pending.digest) end
  local earlier = Delays.remove(shard, pending.id) or Lanes.remove_last(shard, message.key, pending.id)
  if earlier then
    Endings.cancel(shard, earlier, '')
    return pending.deadline
  end
  -- The earlier one is ready. Its successor would go to the back, so past its maxWait it is left to run.
  local is_overdue = pending.deadline and pending.deadline <= shard.now
  if not pending.copy or (is_overdue and pending.id ~= message.id) then return nil end
  Endings.add_tombstone(shard, pending.id)
  if call('HEXISTS', shard.keys.ids, pending.id) == 1 then Endings.note_cancellation(shard, pending.id, '') end
  Ids.forget(shard, { pending.id })
  return pending.deadline
end

-- Sends a new message where its header says. A time that starts with a plus sign counts from now.
function Intake.route(shard, message)
  local is_debounced = message.debounce ~= ''
  local deadline = is_debounced and replace_debounced(shard, message)
  Endings.number_copy(shard, message)
  if message.due == '' and message.expires == '' then return Lanes.admit(shard, message) end
  local delay, max_wait = message.due:match('^%+(%d+)%+?(%d*)$')
  local due = delay and Delays.due_after(shard, tonumber(delay)) or math.max(tonumber(message.due) or 0, shard.now)
  if is_debounced then
    deadline = tonumber(max_wait or '') and (deadline or shard.now + max_wait)
    due = math.max(shard.now, math.min(due, deadline or due))
    Debounces.open(shard, message, deadline)
    -- The message that it replaced may have had the same id.
    Ids.mark(shard, message, Code.marker.waiting)
    Jobs.store_copy(shard, message)
  end
  if message.expires:sub(1, 1) == '+' then message.expires = math.ceil(due) + tonumber(message.expires) end
  Delays.schedule(shard, message, due)
end

-- Corrects the verdict of a debounced message, for which its id alone does not decide.
local function judge_debounced(shard, message, verdict)
  local digest = message.debounce ~= '' and Debounces.digest(message)
  if not digest or (verdict ~= Code.verdict.pushed and verdict ~= Code.verdict.duplicate) then return verdict end
  -- Update 1 is pushed, update 2 replaces it and frees its id, and then the push of update 1 is repeated because its
  -- reply was lost. Taken as new, it would put the older data last.
  if Details.get_kept(shard, Code.detail.replaced, message.id) == digest then
    if verdict == Code.verdict.pushed then Ids.forget(shard, { message.id }) end
    return Code.verdict.duplicate
  end
  -- An update takes the place of the waiting message that has both its key and its id.
  local pending = Debounces.read(shard, message.debounce)
  local is_update = pending and pending.id == message.id and pending.copy
  return (is_update or call('HEXISTS', shard.keys.ids, message.id) == 0) and Code.verdict.pushed or verdict
end

-- The request's markers are pairs of an id and its marker. Returns what is stored for each id, and whether any is known.
local function read_markers(shard, request)
  local ids, markers = {}, request.markers
  for i = 1, #markers / 2 do ids[i] = markers[2 * i - 1] end
  local stored = Bulk.read(shard.keys.ids, ids)
  for i = 1, #stored do
    if stored[i] then return stored, true end
  end
  return stored, false
end

-- Returns the chosen ids and their markers by the places of their messages, and the stored markers by id.
local function by_place(request, stored)
  local ids, markers, known, count = {}, {}, {}, 0
  for place in request.chosen:gmatch('()1') do
    count = count + 1
    ids[place], markers[place] = request.markers[2 * count - 1], request.markers[2 * count]
    if stored[count] then known[ids[place]] = Code.marker.waiting .. stored[count]:sub(2) end
  end
  return ids, markers, known
end

-- The first message of a group whose id is known with another fingerprint, from before or from the group itself.
local function first_conflict(ids, markers, known, first, last)
  local own = first < last and {}
  for i = first, last do
    local id = ids[i]
    if id then
      local earlier = known[id] or own and own[id]
      if earlier and earlier ~= markers[i] then return i end
      if own then own[id] = markers[i] end
    end
  end
end

-- Returns whether a group's conditions hold, and whether the list takes bare payloads.
local function check_conditions(shard, group, known)
  if group.trial then return false end
  local binding = group.exchange and call('HGET', shard.keys.meta, 'bound:' .. group.exchange)
  if group.exchange and not binding then return false end
  if group.once then
    if known[group.once] or call('HEXISTS', shard.keys.ids, group.once) == 1 then return false end
    known[group.once] = Code.marker.done
    Ids.remember(shard, group.once, Code.marker.done)
  end
  return true, binding == 'plain'
end

-- Gives each message a verdict and marks the new ids. Also returns the places of those that go as bare payloads.
function Intake.judge(shard, request, stored)
  local verdicts, bare, new_markers, count, first = {}, {}, {}, 0, 1
  local ids, markers, known = by_place(request, stored)
  for _, group in ipairs(cjson.decode(request.groups)) do
    local has_conditions = type(group) == 'table'
    local last = first + (has_conditions and group.size or group) - 1
    -- Broadcasts and flows of unrelated callers share a group, so there a known id is only ever a duplicate.
    local is_shared = has_conditions and (group.exchange or group.once)
    local conflict = not is_shared and first_conflict(ids, markers, known, first, last)
    local is_taken, is_bare = not conflict, false
    if is_taken and has_conditions then is_taken, is_bare = check_conditions(shard, group, known) end
    for i = first, last do
      local id = ids[i]
      if not is_taken then verdicts[i] = i == conflict and Code.verdict.conflict or Code.verdict.skipped
      elseif id and known[id] then verdicts[i] = Code.verdict.duplicate
      else
        verdicts[i], bare[i] = Code.verdict.pushed, is_bare or nil
        if id then known[id], new_markers[count + 1], new_markers[count + 2], count = markers[i], id, markers[i], count + 2 end
      end
    end
    first = last + 1
  end
  Bulk.write('HSET', shard.keys.ids, new_markers)
  return verdicts, bare
end

-- Returns the verdicts, which are empty if all ids were new, how many messages were taken, and whether any of them
-- went as bare payloads.
function Intake.accept(shard, request, elements)
  local verdicts, bare, pushed = {}, {}, 0
  if request.markers then
    local stored, any_known = read_markers(shard, request)
    if any_known or request.judgesAlways then verdicts, bare = Intake.judge(shard, request, stored)
    else Bulk.write('HSET', shard.keys.ids, request.markers) end
  end
  if shard.meta.track and request.tracked < #elements then Jobs.track_all(shard, elements, verdicts) end
  if request.tracked > 0 or shard.meta.track then Jobs.store_copies(shard, elements, verdicts) end
  local routes, any_canceled, is_pushed = request.routes, shard.meta.canceled > 0, Code.verdict.pushed
  if not (verdicts[1] or routes or any_canceled) then
    Ready.add_all(shard, elements)
    return verdicts, #elements
  end
  local arrivals = Ready.arrivals(shard)
  for i = 1, #elements do
    if request.debounced then verdicts[i] = judge_debounced(shard, Header.parse(elements[i]), verdicts[i] or is_pushed) end
    if (verdicts[i] or is_pushed) == is_pushed then
      pushed = pushed + 1
      local route = shard.meta.canceled > 0 or routes and routes[i]
      if bare[i] then
        local message = Header.parse(elements[i])
        append(arrivals, Header.payload(message))
        Endings.finish(shard, message)
      elseif route == true then Intake.route(shard, Header.parse(elements[i]))
      elseif route then Lines.add(shard, route, elements[i], 'back')
      else arrivals[#arrivals + 1] = elements[i] end
    end
  end
  return verdicts, pushed, next(bare) ~= nil
end
`,
);
