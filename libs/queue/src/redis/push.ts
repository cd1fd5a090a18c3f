import type { Outgoing } from './envelope.js';
import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { script } from './script.js';
import { shardArguments, shardScript } from './shard-script.js';

/** Messages that are pushed all or none. */
export interface PushGroup {
  messages: Outgoing[];
  /** The group is skipped unless the queue is still bound to this exchange. */
  exchange?: string;
  /** The group is skipped if one with this name came before. */
  once?: string;
  /** Only look for conflicts. */
  trial?: boolean;
}

/** The script answers with one of these letters for each message. */
export const Verdict = { pushed: 'p', duplicate: 'd', conflict: 'c', skipped: 's' } as const;

/** A claim pops blindly until it knows better, so it is told of messages above this size. */
export const LARGE_MESSAGE_BYTES = 65_536;

const PUSH = String.raw`
local verdicts, pushed = {}, 0

if not request.groups then
  for i = 3, #ARGV do arriving[i - 2] = ARGV[i] end
  pushed = #arriving
else
  local id_of, mark_of, key_of, due_of, marked = {}, {}, {}, {}, {}
  for i = 3, #ARGV do
    id_of[i], mark_of[i], key_of[i], due_of[i] = ARGV[i]:match(LABELS)
    if mark_of[i] ~= '' then marked[#marked + 1] = id_of[i] end
  end
  local known, new_marks = {}, {}
  for i, marker in ipairs(get_all(ids, marked)) do
    if marker then known[marked[i]] = '#' .. marker:sub(2) end
  end

  local function first_conflict(first, last)
    local own = first < last and {}
    for i = first, last do
      local earlier = mark_of[i] ~= '' and (known[id_of[i]] or own and own[id_of[i]])
      if earlier and earlier ~= mark_of[i] then return i end
      if own and mark_of[i] ~= '' then own[id_of[i]] = mark_of[i] end
    end
  end

  local function push(i, bare)
    local element, id, mark, due = ARGV[i], id_of[i], mark_of[i], due_of[i]
    if mark ~= '' then
      if known[id] then return '${Verdict.duplicate}' end
      known[id] = mark
      new_marks[#new_marks + 1] = id
      new_marks[#new_marks + 1] = 'w' .. mark:sub(2)
    end
    if bare then
      arriving[#arriving + 1] = element:sub(element:find('\n', 1, true) + 1)
      finish(id, mark, '')
    elseif due == '' then admit(element, id, key_of[i])
    elseif due:sub(1, 1) == '+' then postpone(parse(element), due_after(tonumber(due:sub(2))))
    else postpone(parse(element), math.max(tonumber(due), now)) end
    pushed = pushed + 1
    return '${Verdict.pushed}'
  end

  local first = 3
  for _, entry in ipairs(request.groups) do
    local group = type(entry) == 'table' and entry
    local last = first + (group and group.size or entry) - 1
    local conflict, binding = first_conflict(first, last), nil
    local skip = conflict or group and group.trial
    if group and group.exchange then
      binding = call('HGET', meta, 'bound:' .. group.exchange)
      skip = skip or not binding
    end
    if group and group.once and not skip then
      skip = known[group.once] or call('HEXISTS', ids, group.once) == 1
      known[group.once] = '#'
      if not skip then finish(group.once, '#', '') end
    end
    for i = first, last do
      verdicts[i - 2] = i == conflict and '${Verdict.conflict}' or skip and '${Verdict.skipped}' or push(i, binding == 'plain')
    end
    first = last + 1
  end
  each_chunk('HSET', ids, new_marks)
end

-- This writes even when all were duplicates, or the WAIT that follows would not cover their first push.
-- But a broadcast that comes just after its subscription was deleted leaves no key behind.
if pushed > 0 or call('EXISTS', meta) == 1 then
  call('HINCRBY', meta, 'enqueued', pushed)
  if request.largest > tonumber(largest or ${LARGE_MESSAGE_BYTES}) then call('HSET', meta, 'largest', request.largest) end
end
local finished_some = #done_ids > 0
commit()
if finished_some then forget_ids() end
wake_consumers()
return table.concat(verdicts)
`;

const refusingPush = shardScript([], PUSH);
const overflowingPush = shardScript(['allow-oom'], PUSH);

/** Redis refuses a script that may write wherever it would refuse a push: as a replica, or with a failing disk. */
export const WOULD_WRITE = script(['allow-oom'], 'return 1');

/** Resolves once the messages are durable, to their verdicts; to '' if there was nothing to judge. */
export function push(
  link: RedisLink,
  shard: Shard,
  groups: PushGroup[],
  { overflow, deadline }: { overflow: boolean; deadline: number },
): Promise<string> {
  const elements: (string | Buffer)[] = [];
  let [simple, bytes, largest] = [true, 0, 0];
  for (const { messages, exchange, trial } of groups) {
    if (exchange !== undefined || trial) simple = false;
    for (const message of messages) {
      elements.push(message.element);
      simple &&= message.simple;
      bytes += message.bytes;
      largest = Math.max(largest, message.bytes);
    }
  }
  const request = { largest, groups: simple ? undefined : groups.map(describe) };
  const args = shardArguments(link, shard, request).concat(elements);
  return link.run(
    shard.list,
    async (primary) => {
      if (!overflow) await primary.reserveMemory(bytes);
      const pushing = overflow ? overflowingPush : refusingPush;
      return primary.evaluate<string>(pushing, shard.keys, args, { replicateBy: deadline });
    },
    deadline,
  );
}

function describe({ messages, exchange, once, trial }: PushGroup): number | object {
  return exchange !== undefined || trial ? { size: messages.length, exchange, once, trial } : messages.length;
}
