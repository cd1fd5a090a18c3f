import type { GroupLimits } from './claim.js';
import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { GROUP_RULES } from './lua/group-rules.js';
import { READY } from './lua/ready.js';
import { changeShard, holdersScript, runWithHolders, shardScript } from './shard-script.js';

/** A member of the rotation has up to 128 lines. */
const MEMBERS_IN_ONE_CALL = 100;

export interface GroupStats {
  group: string;
  /** Its messages that are ready, and so neither delayed nor behind an order key. */
  waiting: number;
  active: number;
  paused: boolean;
  /** What is left of a rest that a `RetryAfterError` asked for. */
  restingMs: number;
  /** Those of `setGroupLimits`. */
  limits: GroupLimits | null;
}

const CHANGE_RULE = shardScript(
  ['allow-oom'],
  [GROUP_RULES, READY],
  String.raw`
local rule = GroupRules.read(shard, request.group)
for field, value in pairs(request.change) do rule[field] = value or nil end
GroupRules.write(shard, request.group, rule)
Ready.wake(shard, wake_channel, true)
`,
);

/** A field that is false is removed. */
export function changeGroupRule(
  link: RedisLink,
  shard: Shard,
  group: string,
  change: { paused: boolean } | { limits: GroupLimits | false },
): Promise<void> {
  return changeShard(link, shard, CHANGE_RULE, { group, change });
}

// Each call reads a part of the rotation. The last also reads the rules and the running messages.
const READ_GROUPS = holdersScript(
  ['no-writes'],
  [READY],
  String.raw`
local lines, running, rules = {}, {}, {}
local members = call('ZRANGE', shard.keys.rotation, request.rank, request.rank + ${MEMBERS_IN_ONE_CALL - 1})
for i, line in ipairs(Lines.read(shard, Rotation.names_in(members))) do lines[i] = { line.name, line.free - line.first } end
local is_last = #members < ${MEMBERS_IN_ONE_CALL}
if is_last then
  rules = call('HGETALL', shard.keys.rules)
  for _, holder in ipairs(holders) do
    for _, entry in ipairs(Claims.unsettled(shard, holder.held)) do append(running, entry.message.group) end
  end
end
return { lines, running, rules, shard.now, is_last }
`,
);

type Reply = [
  lines: [name: string, length: number][],
  running: string[],
  rules: string[],
  now: number,
  isLast: 1 | null,
];

interface Rule {
  paused?: true;
  restUntil?: number;
  limits?: GroupLimits;
}

/** The groups that have a ready or a running message on the shard, or a rule. */
export async function readGroups(link: RedisLink, shard: Shard): Promise<GroupStats[]> {
  const groups = new Map<string, GroupStats>();
  const statsOf = (group: string): GroupStats => {
    const stats = groups.get(group) ?? {
      group,
      waiting: 0,
      active: 0,
      paused: false,
      restingMs: 0,
      limits: null,
    };
    groups.set(group, stats);
    return stats;
  };
  // A line that is served between two calls moves to the back, and is met again.
  const lengths = new Map<string, number>();
  for (let [rank, isDone] = [0, false]; !isDone; rank += MEMBERS_IN_ONE_CALL) {
    const [lines, running, rules, now, isLast] = await runWithHolders<Reply>(link, shard, READ_GROUPS, {
      rank,
    });
    for (const [name, length] of lines) lengths.set(name, length);
    for (const group of running) statsOf(group).active++;
    for (let index = 0; index < rules.length; index += 2) {
      const { paused = false, restUntil = 0, limits = null } = JSON.parse(rules[index + 1]) as Rule;
      Object.assign(statsOf(rules[index]), { paused, restingMs: Math.max(0, restUntil - now), limits });
    }
    isDone = isLast === 1;
  }
  for (const [name, length] of lengths)
    if (length > 0) statsOf(name.slice(name.indexOf('\x1f') + 1)).waiting += length;
  groups.delete('');
  return [...groups.values()];
}
