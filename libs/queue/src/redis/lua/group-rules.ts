import { GROUPS } from './groups.js';
import { luaModule } from './module.js';
import { SHARD } from './shard.js';

/**
 * What holds for single groups: a pause, a rest, or limits in place of the listener's. `rules` has each as JSON, and
 * claims look there only while the meta field `groupRules` says that there are any.
 */
export const GROUP_RULES = luaModule(
  [SHARD, GROUPS],
  String.raw`
local GroupRules = {}

local NONE, STOPPED = {}, { concurrency = 0 }

function GroupRules.read(shard, name) return cjson.decode(call('HGET', shard.keys.rules, name) or '{}') end

-- The group's lines are unparked, so that the next claim judges them by the new rule.
function GroupRules.write(shard, name, rule)
  if next(rule) then call('HSET', shard.keys.rules, name, cjson.encode(rule)) else call('HDEL', shard.keys.rules, name) end
  Shard.set(shard, 'groupRules', call('EXISTS', shard.keys.rules) == 1 and 1 or nil)
  Groups.unpark(shard, { name })
end

-- The rest's entry in resting has a separator after the name, which tells it from the end of a rate limit.
function GroupRules.rest(shard, name, ends_at)
  local rule = GroupRules.read(shard, name)
  rule.restUntil = math.max(rule.restUntil or 0, ends_at)
  GroupRules.write(shard, name, rule)
  call('ZADD', shard.keys.resting, rule.restUntil, name .. '\31')
end

-- Lets the groups go on whose rest is over, or whose rate limit has lifted.
function GroupRules.end_rests(shard)
  local members = call('ZRANGE', shard.keys.resting, '-inf', shard.now, 'BYSCORE', 'LIMIT', 0, 1000)
  if #members == 0 then return end
  Bulk.write('ZREM', shard.keys.resting, members)
  Groups.unpark(shard, members)
  for _, member in ipairs(members) do
    local name = member:match('^(.*)\31$')
    if name then
      local rule = GroupRules.read(shard, name)
      rule.restUntil = nil
      GroupRules.write(shard, name, rule)
    end
  end
end

-- The limits that hold now for those of the groups that have a rule, by their places among the names.
function GroupRules.limits(shard, names, usual)
  if not shard.meta.groupRules then return NONE end
  local limits = {}
  for i, json in ipairs(Bulk.read(shard.keys.rules, names)) do
    local rule = json and cjson.decode(json)
    if rule and (rule.paused or (rule.restUntil or 0) > shard.now) then limits[i] = STOPPED
    elseif rule and rule.limits then
      limits[i] = { concurrency = rule.limits.concurrency or usual.concurrency, rateLimit = rule.limits.rateLimit or usual.rateLimit }
    end
  end
  return limits
end
`,
);
