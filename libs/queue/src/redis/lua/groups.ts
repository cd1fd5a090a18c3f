import { luaModule } from './module.js';
import { ROTATION } from './rotation.js';
import { SHARD } from './shard.js';

/**
 * The limits of each group. A group's state is how many of its messages are running, when its recent claims stop
 * counting against its rate, and which of its lines are parked. A group with none of these has no state.
 */
export const GROUPS = luaModule(
  [SHARD, ROTATION],
  String.raw`
local Groups = {}

-- Most groups are in one of these two states, which they share. Neither is ever changed.
local IDLE, ONE_RUNNING = { running = 0 }, { running = 1 }
local PACKED_ONE_RUNNING = cmsgpack.pack(1, false, false)

local function unpack_group(shard, packed)
  local running, spent, parked = cmsgpack.unpack(packed)
  while spent and spent[1] and spent[1][1] <= shard.now do table.remove(spent, 1) end
  return { running = running, spent = spent and spent[1] and spent or false, parked = parked }
end

-- Returns the groups in the order of their names, which must differ.
function Groups.load(shard, names)
  local groups = Bulk.read(shard.keys.groups, names)
  for i = 1, #names do groups[i] = groups[i] and unpack_group(shard, groups[i]) or IDLE end
  return groups
end

function Groups.save(shard, names, groups)
  local states, idle, resting, count = {}, {}, {}, 0
  for i = 1, #groups do
    local group = groups[i]
    if group.running > 0 or group.spent or group.parked then
      states[count + 1] = names[i]
      states[count + 2] = group == ONE_RUNNING and PACKED_ONE_RUNNING
        or cmsgpack.pack(math.max(0, group.running), group.spent, group.parked)
      count = count + 2
    elseif group ~= IDLE then append(idle, names[i]) end
    if group.spent then
      append(resting, group.spent[1][1])
      append(resting, names[i])
    end
  end
  Bulk.write('HSET', shard.keys.groups, states)
  Bulk.write('HDEL', shard.keys.groups, idle)
  Bulk.write('ZADD', shard.keys.resting, resting)
end

-- How many more of the group's messages may start now.
function Groups.allowance(group, limits)
  local allowed = (limits.concurrency or math.huge) - group.running
  if not limits.rateLimit then return allowed end
  local left = limits.rateLimit.max
  for _, entry in ipairs(group.spent or {}) do left = left - entry[2] end
  return math.min(allowed, left)
end

-- Counts so many more messages as running, and returns the group's new state.
function Groups.charge(group, limits, now, count)
  if group == IDLE and count == 1 and not limits.rateLimit then return ONE_RUNNING end
  group = { running = group.running + count, spent = group.spent or false, parked = group.parked or false }
  if not limits.rateLimit then return group end
  -- Claims that are close together share an entry with the latest time, which keeps the log short and errs on
  -- the safe side. An entry is: when it lapses, how many messages, when it began.
  group.spent = group.spent or {}
  local per, last = limits.rateLimit.per, group.spent[#group.spent]
  if last and now - last[3] <= per / 32 then last[1], last[2] = now + per + 1, last[2] + count
  else append(group.spent, { now + per + 1, count, now }) end
  return group
end

-- Notes that the line is parked until the group has room again, and returns the group's new state.
function Groups.park(group, line_name)
  local parked = group.parked or {}
  append(parked, line_name)
  return { running = group.running, spent = group.spent or false, parked = parked }
end

local function unpark_lines(shard, group)
  if not group.parked then return end
  for _, name in ipairs(group.parked) do Rotation.unpark(shard, name) end
  group.parked = false
end

local function write_releases(shard, names)
  local states, ended, ended_count = Bulk.read(shard.keys.groups, names), {}, 0
  local changed_names, groups, by_name = {}, {}, {}
  for i = 1, #names do
    local name = names[i]
    if states[i] == PACKED_ONE_RUNNING then
      ended_count = ended_count + 1
      ended[ended_count] = name
    elseif states[i] then
      if not by_name[name] then
        by_name[name] = unpack_group(shard, states[i])
        append(changed_names, name)
        append(groups, by_name[name])
        unpark_lines(shard, by_name[name])
      end
      by_name[name].running = by_name[name].running - 1
    end
  end
  Bulk.write('HDEL', shard.keys.groups, ended)
  Groups.save(shard, changed_names, groups)
end

-- Frees the slot of a message that was charged to this group.
function Groups.release(shard, name)
  if name ~= '' then append(Shard.pending(shard, write_releases), name) end
end

-- With one slot for each group, no rate and no parked line, a group has no other state than that it is running.
function Groups.release_all(shard, names, limits)
  local has_more_state = not limits or limits.concurrency ~= 1 or limits.rateLimit or shard.meta.groupRules
    or Rotation.any_parked(shard)
  if has_more_state then Shard.add_pending(shard, write_releases, names) else Bulk.write('HDEL', shard.keys.groups, names) end
end

function Groups.unpark(shard, names)
  local groups = Groups.load(shard, names)
  for _, group in ipairs(groups) do unpark_lines(shard, group) end
  Groups.save(shard, names, groups)
end

function Groups.next_rest_end(shard)
  return tonumber(call('ZRANGE', shard.keys.resting, 0, 0, 'WITHSCORES')[2])
end
`,
);
