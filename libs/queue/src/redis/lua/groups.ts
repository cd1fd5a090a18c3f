import { LINES } from './lines.js';
import { luaModule } from './module.js';
import { SHARD } from './shard.js';

/**
 * The limits of each group. A group's state is how many of its messages are running, when its recent claims stop
 * counting against its rate, and which of its lines are parked. A group with none of these has no state.
 */
export const GROUPS = luaModule(
  [SHARD, LINES],
  String.raw`
local Groups = {}

local ONE_RUNNING = cmsgpack.pack(1, false, false)

local function write_groups(shard, groups)
  local states, idle, resting, count = {}, {}, {}, 0
  for i = 1, #groups do
    local group = groups[i]
    if group.spent and not group.spent[1] then group.spent = false end
    if group.running <= 0 and not group.spent and not group.parked then idle[#idle + 1] = group.name
    else
      local is_usual = group.running == 1 and not group.spent and not group.parked
      states[count + 1] = group.name
      states[count + 2] = is_usual and ONE_RUNNING or cmsgpack.pack(math.max(0, group.running), group.spent, group.parked)
      count = count + 2
    end
    if group.spent then
      append(resting, group.spent[1][1])
      append(resting, group.name)
    end
  end
  Bulk.write('HSET', shard.keys.groups, states)
  Bulk.write('HDEL', shard.keys.groups, idle)
  Bulk.write('ZADD', shard.keys.resting, resting)
end

-- Returns the groups by name. The next commit saves whatever is changed in them.
function Groups.load(shard, names)
  local loaded = Shard.pending(shard, write_groups)
  loaded.by_name = loaded.by_name or {}
  for i, packed in ipairs(Bulk.read(shard.keys.groups, names)) do
    if not loaded.by_name[names[i]] then
      local group = { name = names[i], running = 0, spent = false, parked = false }
      if packed == ONE_RUNNING then group.running = 1
      elseif packed then group.running, group.spent, group.parked = cmsgpack.unpack(packed) end
      while group.spent and group.spent[1] and group.spent[1][1] <= shard.now do table.remove(group.spent, 1) end
      loaded.by_name[group.name] = group
      append(loaded, group)
    end
  end
  return loaded.by_name
end

-- How many more of the group's messages may start now.
function Groups.allowance(group, limits)
  local allowed = (limits.concurrency or math.huge) - group.running
  if not limits.rateLimit then return allowed end
  local left = limits.rateLimit.max
  for _, entry in ipairs(group.spent or {}) do left = left - entry[2] end
  return math.min(allowed, left)
end

function Groups.charge(group, limits, now)
  group.running = group.running + 1
  if not limits.rateLimit then return end
  -- Claims that are close together share an entry with the latest time, which keeps the log short and errs on
  -- the safe side. An entry is: when it lapses, how many messages, when it began.
  group.spent = group.spent or {}
  local per, last = limits.rateLimit.per, group.spent[#group.spent]
  if last and now - last[3] <= per / 32 then last[1], last[2] = now + per + 1, last[2] + 1
  else append(group.spent, { now + per + 1, 1, now }) end
end

-- Notes that the line is parked until the group has room again.
function Groups.park(group, line_name)
  group.parked = group.parked or {}
  append(group.parked, line_name)
end

local function unpark_lines(shard, group)
  if not group.parked then return end
  for _, name in ipairs(group.parked) do Lines.unpark(shard, name) end
  group.parked = false
end

local function write_releases(shard, names)
  local groups = Groups.load(shard, names)
  for _, name in ipairs(names) do
    groups[name].running = groups[name].running - 1
    unpark_lines(shard, groups[name])
  end
end

-- Frees the slot of a message that was charged to this group.
function Groups.release(shard, name)
  if name ~= '' then append(Shard.pending(shard, write_releases), name) end
end

-- Unparks the groups whose rate limit has lifted.
function Groups.end_rests(shard)
  local names = call('ZRANGE', shard.keys.resting, '-inf', shard.now, 'BYSCORE', 'LIMIT', 0, 1000)
  if #names == 0 then return end
  Bulk.write('ZREM', shard.keys.resting, names)
  local groups = Groups.load(shard, names)
  for _, name in ipairs(names) do unpark_lines(shard, groups[name]) end
end

function Groups.next_rest_end(shard)
  return tonumber(call('ZRANGE', shard.keys.resting, 0, 0, 'WITHSCORES')[2])
end
`,
);
