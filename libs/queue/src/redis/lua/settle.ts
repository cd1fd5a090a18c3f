import { CLAIMS } from './claims.js';
import { DELAYS } from './delays.js';
import { DEAD_LETTERS } from './dead-letters.js';
import { ENDINGS } from './endings.js';
import { GROUP_RULES } from './group-rules.js';
import { GROUPS } from './groups.js';
import { HEADER } from './header.js';
import { DETAILS, IDS } from './ids.js';
import { luaModule } from './module.js';
import { READY } from './ready.js';
import { SHARD } from './shard.js';

/** Applies a consumer's `Settlement`. The request is the whole request of the script, for the listener's rules. */
export const SETTLE = luaModule(
  [SHARD, HEADER, READY, GROUPS, GROUP_RULES, DELAYS, DETAILS, IDS, ENDINGS, DEAD_LETTERS, CLAIMS],
  String.raw`
local Settle = {}

local function apply_detail(shard, request, message, detail)
  if detail.restGroup then
    GroupRules.rest(shard, message.group, math.ceil(Delays.due_after(shard, detail.restGroup)))
    return Ready.restore(shard, message)
  end
  -- The call ended without killing its process, so this message did not cause the crashes that it was counted in.
  message.crashes = ''
  if detail.snooze or detail.snoozeUntil then
    Header.increment(message, 'snoozes')
    return Delays.schedule(shard, message, detail.snoozeUntil or Delays.due_after(shard, detail.snooze))
  end
  Header.increment(message, 'attempts')
  Shard.count(shard, 'failedAttempts', 1)
  if detail.retry then
    Details.set(shard, Code.detail.failure, message.id, cmsgpack.pack(message.attempts, detail.failure, message.started_at))
    Delays.schedule(shard, message, Delays.due_after(shard, detail.retry))
  elseif not DeadLetters.add(shard, message, detail, detail.junk and request.junkBytes) then
    shard.dropped_letters = (shard.dropped_letters or 0) + 1
  end
end

-- Ends a message that was canceled while it ran. Its id was freed then.
function Settle.canceled(shard, message)
  Endings.release(shard, message)
  Shard.count(shard, 'aborting', -1)
end

local function apply_outcome(shard, request, message, outcome, detail)
  if outcome == Code.outcome.kept then
    Jobs.keep(shard, message, detail.result, detail.progress)
    Endings.finish(shard, message)
  elseif outcome == Code.outcome.finished then Endings.finish(shard, message)
  elseif outcome == Code.outcome.discarded then Endings.discard(shard, message)
  elseif outcome == Code.outcome.detailed then apply_detail(shard, request, message, detail)
  else Ready.restore(shard, message) end
end

local function store_notes(shard, request, settlement, letters)
  for _, note in ipairs(settlement.notes) do
    if letters:sub(note.place, note.place) == Code.place.open then
      if note.result then Details.keep_for(shard, Code.detail.result, note.id, note.result, request.keepResult)
      else Details.set(shard, Code.detail.progress, note.id, note.progress) end
    end
  end
end

-- The usual case: the whole claim is done at once, and nothing in it has to be read.
local function is_plainly_done(outcomes, letters)
  return #outcomes == #letters and not letters:find('[^' .. Code.place.open .. ']')
    and not outcomes:find('[^' .. Code.outcome.acked .. Code.outcome.remembered .. ']')
end

-- Ends a tracked message that has no key, group or large payload, and whose id was generated. It needs no parsing.
local function keep_plain_job(shard, claim, place, id, result)
  Jobs.keep(shard, { id = id, mark = Code.mark.tracked, element = claim.elements[place], started_at = claim.at }, result)
  append(Shard.pending(shard, Ids.forget_finished), id)
end

local COMPLETING = { [Code.outcome.acked] = true, [Code.outcome.remembered] = true, [Code.outcome.finished] = true,
  [Code.outcome.kept] = true, [Code.outcome.keptPlain] = true, [Code.outcome.discarded] = true }

-- Returns how many messages were completed, or nil if the consumer does not hold the claim.
function Settle.claim(shard, request, held, settlement)
  local id, outcomes, ids = settlement.claim, settlement.outcomes, settlement.ids or {}
  local letters = call('HGET', held, id)
  if not letters then return nil end
  if settlement.notes then store_notes(shard, request, settlement, letters) end
  if is_plainly_done(outcomes, letters) then
    if ids[1] then Ids.remember_all(shard, ids) end
    if settlement.groups then Groups.release_all(shard, settlement.groups, request.group) end
    Claims.delete(held, id)
    return #outcomes
  end

  local claim, after, completed, next_id, any_open = nil, {}, 0, 1, false
  for place = 1, #letters do
    local letter, outcome = letters:sub(place, place), outcomes:sub(place, place)
    local is_open = letter == Code.place.open
    if letter ~= Code.place.settled and outcome ~= Code.outcome.none then
      if is_open and COMPLETING[outcome] then completed = completed + 1 end
      local is_plain = is_open and (outcome == Code.outcome.acked or outcome == Code.outcome.remembered)
      if is_open and outcome == Code.outcome.remembered then Ids.remember(shard, ids[next_id], ids[next_id + 1]) end
      if is_plain and settlement.groups then Groups.release(shard, settlement.groups[place])
      elseif is_open and outcome == Code.outcome.keptPlain then
        claim = claim or Claims.read(held, id)
        keep_plain_job(shard, claim, place, ids[next_id], ids[next_id + 1])
      elseif not is_plain then
        claim = claim or Claims.read(held, id)
        local element = claim.elements[place]
        local message = Header.parse(element) or Header.parse_or_wrap(element, request.idPrefix .. id .. '.' .. place, shard.real_now)
        message.started_at = claim.at
        if claim.charged then Groups.release(shard, message.group) end
        if is_open then apply_outcome(shard, request, message, outcome, settlement.details and settlement.details[tostring(place)])
        else Settle.canceled(shard, message) end
      end
      letter = Code.place.settled
    end
    if outcome == Code.outcome.remembered or outcome == Code.outcome.keptPlain then next_id = next_id + 2 end
    after[place], any_open = letter, any_open or letter ~= Code.place.settled
  end
  if any_open then call('HSET', held, id, table.concat(after)) else Claims.delete(held, id) end
  return completed
end
`,
);
