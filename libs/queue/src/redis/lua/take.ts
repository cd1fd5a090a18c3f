import { ADOPT } from './adopt.js';
import { ENDINGS } from './endings.js';
import { GROUP_RULES } from './group-rules.js';
import { GROUPS } from './groups.js';
import { HEADER } from './header.js';
import { LINES } from './lines.js';
import { luaModule } from './module.js';
import { READY } from './ready.js';
import { ROTATION } from './rotation.js';
import { SHARD } from './shard.js';
import { SIGHTINGS } from './sightings.js';

/** Bounds the work of one call when it meets many expired messages or parked lines. */
const MOST_SKIPPED = 3000;
/** As long as no large element has been seen, a pop may risk this much beyond the bytes that were asked for. */
const BLIND_POP_BYTES = 2 ** 22;

/** The limits of a whole queue, which hold across all its consumers. */
export const LIMITS = luaModule(
  [SHARD],
  String.raw`
local Limits = {}

-- The rate limit is a sliding window over a log of claims, so no span of that length ever sees more.
-- Returns how many messages it allows now, and when it will allow more.
function Limits.rate_allowance(shard, rate)
  local spent = tonumber(call('HGET', shard.keys.meta, 'spent') or 0)
  while spent > 0 do
    local at, count = cmsgpack.unpack(call('LINDEX', shard.keys.rate, 0))
    if at + rate.per + 1 > shard.now then return rate.max - spent, at + rate.per + 1 end
    call('LPOP', shard.keys.rate)
    spent = call('HINCRBY', shard.keys.meta, 'spent', -count)
  end
  return rate.max, nil
end

-- Returns when these messages stop counting.
function Limits.spend_rate(shard, rate, count)
  call('RPUSH', shard.keys.rate, cmsgpack.pack(shard.now, count))
  Shard.count(shard, 'spent', count)
  return shard.now + rate.per + 1
end

-- Each consumer states how many messages it runs, so a count cannot drift. It counts while the consumer has a lease.
function Limits.running_elsewhere(shard, consumer)
  local total, counts = 0, call('HGETALL', shard.keys.running)
  for i = 1, #counts, 2 do
    if call('HEXISTS', shard.keys.holders, counts[i]) == 0 then call('HDEL', shard.keys.running, counts[i])
    elseif counts[i] ~= consumer then total = total + counts[i + 1] end
  end
  return total
end

function Limits.state_running(shard, consumer, count)
  if count > 0 then call('HSET', shard.keys.running, consumer, count) else call('HDEL', shard.keys.running, consumer) end
end
`,
);

/** Fills a claim from the list and the lines, by priority, and in turn among those of one priority. */
export const TAKE = luaModule(
  [SHARD, HEADER, SIGHTINGS, ROTATION, LINES, GROUPS, GROUP_RULES, READY, ENDINGS, ADOPT],
  String.raw`
local Take = {}

local byte = string.byte

-- The group limits may be nil. Plain elements get ids that start with id_prefix.
function Take.new_claim(count, bytes, group_limits, id_prefix)
  return { elements = {}, wanted = count, room = bytes, limits = group_limits, charged = group_limits ~= nil,
    id_prefix = id_prefix, adopted = 0, skipped = 0 }
end

local function is_full(claim) return claim.wanted <= 0 or claim.room <= 0 or claim.skipped >= ${MOST_SKIPPED} end

-- Most queues have nothing that is canceled, debounced, can expire or has its payload elsewhere, and no header is read.
local function reads_headers(shard) return shard.meta.inspect or shard.meta.canceled > 0 end

local function is_envelope(element)
  local first, second, third, version = byte(element, 1, 4)
  return first == 1 and second == 80 and third == 66 and version and version >= 48 and version <= 57
end

-- Adds elements from the start for as long as nothing has to be done for them, and returns how many. With is_fit,
-- it stops at the first for which that is false.
local function add_unread(shard, claim, elements, is_fit)
  if reads_headers(shard) then return 0 end
  local taken, room, count = claim.elements, claim.room, 0
  local before = #taken
  for i = 1, math.min(#elements, claim.wanted) do
    local element = elements[i]
    if room <= 0 or (is_fit and not is_fit(element)) then break end
    taken[before + i], room, count = element, room - #element, i
  end
  claim.wanted, claim.room = claim.wanted - count, room
  return count
end

-- Adds an envelope to the claim unless it is canceled or expired. Returns whether it did.
local function add(shard, claim, element)
  local size = #element
  local message = reads_headers(shard) and Header.parse(element)
  if message and Endings.end_if_void(shard, message) then
    claim.skipped = claim.skipped + 1
    return false
  end
  if message then
    size = size + Header.body_size(message)
    Debounces.close(shard, message)
  end
  claim.elements[#claim.elements + 1] = element
  claim.wanted, claim.room = claim.wanted - 1, claim.room - size
  return true
end

local function chunk_size(shard, claim)
  local bytes = shard.meta.largest and claim.room or math.max(claim.room, ${BLIND_POP_BYTES})
  return math.min(claim.wanted, Shard.count_within(shard, bytes))
end

-- Returns whether the element has moved to a line.
local function adopt(shard, claim, element, place)
  local id = claim.id_prefix .. (#claim.elements + claim.skipped + 1)
  local envelope, is_new, joined_line = Adopt.element(shard, element, id, Sightings.time_of(shard, place))
  if is_new then claim.adopted = claim.adopted + 1 end
  if envelope then add(shard, claim, envelope) else claim.skipped = claim.skipped + 1 end
  return joined_line
end

-- Returns whether the list may have more.
local function take_from_list(shard, claim, count)
  local popped, moved = Ready.pop(shard, count), 0
  for place = add_unread(shard, claim, popped, is_envelope) + 1, #popped do
    local element = popped[place]
    if claim.room <= 0 then append(Ready.returns(shard), element)
    elseif is_envelope(element) then add(shard, claim, element)
    elseif adopt(shard, claim, element, place) then moved = moved + 1 end
  end
  Sightings.advance(shard, #popped)
  -- Other clients' priorities and groups count only once their messages are in lines, so a run of those moves together.
  if moved == count and not is_full(claim) then return take_from_list(shard, claim, chunk_size(shard, claim)) end
  return #popped == count
end

-- Returns each line's group, its name, and its own limits if it has any. The name is '' for a line without a group,
-- which is never limited or charged.
local function limit_quotas(shard, claim, turn, lines, quota)
  local names = turn.names
  if turn.score ~= '0' then
    names = {}
    for i = 1, #lines do names[i] = lines[i].name:sub(#turn.score + 2) end
  end
  local groups, own_limits = Groups.load(shard, names), GroupRules.limits(shard, names, claim.limits)
  local last_group, usual_allowance
  for i = 1, #lines do
    if groups[i] ~= last_group then last_group, usual_allowance = groups[i], Groups.allowance(groups[i], claim.limits) end
    local allowed = own_limits[i] and Groups.allowance(groups[i], own_limits[i]) or usual_allowance
    if allowed < quota and names[i] ~= '' then
      lines[i].quota = allowed
      if allowed <= 0 then claim.skipped, groups[i] = claim.skipped + 1, Groups.park(groups[i], lines[i].name) end
    end
  end
  return groups, names, own_limits
end

local function take_from_lines(shard, claim, turn, quota)
  local lines, void = Lines.read(shard, turn.names, quota), {}
  local groups, names, own_limits
  if claim.limits then groups, names, own_limits = limit_quotas(shard, claim, turn, lines, quota) end
  local removed = Lines.serve(shard, turn, lines, function(elements, owners)
    for i = add_unread(shard, claim, elements) + 1, #elements do
      if claim.wanted <= 0 or claim.room <= 0 then return i - 1 end
      if not add(shard, claim, elements[i]) then void[owners[i]] = (void[owners[i]] or 0) + 1 end
    end
    return #elements
  end)
  if not groups then return end
  local charge, limits, now = Groups.charge, claim.limits, shard.now
  for i = 1, #lines do
    local taken = removed[i] - (void[i] or 0)
    if taken > 0 and names[i] ~= '' then groups[i] = charge(groups[i], own_limits[i] or limits, now, taken) end
  end
  Groups.save(shard, names, groups)
end

-- The list stands for the messages of priority 0 without a group, and has its turn among the groups.
local function is_list_due(shard, turn, count)
  return #turn.names < count or (call('HGET', shard.keys.meta, 'listTicket') or '') < turn.last_ticket
end

function Take.fill(shard, claim)
  local list_has_more = true
  while not is_full(claim) do
    local priority, count = Rotation.next_score(shard), chunk_size(shard, claim)
    if list_has_more and (not priority or tonumber(priority) > 0) then list_has_more = take_from_list(shard, claim, count)
    elseif not priority then break
    else
      local turn = Rotation.begin_turn(shard, priority, count)
      local with_list = list_has_more and priority == '0' and is_list_due(shard, turn, count)
      local quota = math.max(1, math.floor(count / (#turn.names + (with_list and 1 or 0))))
      if with_list then
        list_has_more = take_from_list(shard, claim, quota)
        Shard.set(shard, 'listTicket', Shard.ticket(shard))
      end
      take_from_lines(shard, claim, turn, quota)
    end
  end
  Shard.count(shard, 'enqueued', claim.adopted)
end

-- How often the first suspect has crashed, and its group with its name and limits. It gives 0 if there is none, or its group has no room.
function Take.first_suspect(shard, limits)
  local message = Header.parse(call('LINDEX', shard.keys.suspects, 0) or '')
  if not message then return 0 end
  local group = limits and message.group ~= '' and Groups.load(shard, { message.group })[1]
  limits = group and GroupRules.limits(shard, { message.group }, limits)[1] or limits
  if group and Groups.allowance(group, limits) <= 0 then return 0 end
  return tonumber(message.crashes) or 0, group, message.group, limits
end

-- Takes the first suspect, unless it has crashed more often than the consumer is prepared for.
function Take.suspect(shard, claim, most_crashes)
  local crashes, group, name, limits = Take.first_suspect(shard, claim.limits)
  if is_full(claim) or crashes == 0 or crashes > most_crashes then return end
  claim.suspect_crashes = most_crashes
  if not (add(shard, claim, call('LPOP', shard.keys.suspects)) and group) then return end
  Groups.save(shard, { name }, { Groups.charge(group, limits, shard.now, 1) })
end
`,
);
