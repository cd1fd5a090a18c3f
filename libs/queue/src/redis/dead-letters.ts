import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { changeShard, runOnShard, shardScript } from './shard-script.js';

const PREVIEW_BYTES = 4096;
const MAX_CAUSES = 100;

export interface DeadLetter {
  id: string;
  failedAt: number;
  enqueuedAt: number;
  attempts: number;
  error: { name: string; message: string; stack?: string };
  cause: string;
  bytes: number;
  /** The start of the payload, as text. */
  preview: string;
}

/** Dead letters whose errors differ only in numbers, ids and quoted values. */
export interface Cause {
  cause: string;
  label: string;
  count: number;
}

// The index has two members for a letter, "cause, time, id" and the same with no cause, so a page of all
// letters or of one cause is one range.
const PAGE = shardScript(
  ['no-writes'],
  String.raw`
local group = request.cause .. '\31'
local before = request.before and '(' .. group .. request.before or '(' .. request.cause .. '\32'
local page = {}
for i, member in ipairs(call('ZRANGE', dead, before, '[' .. group, 'BYLEX', 'REV', 'LIMIT', 0, request.limit)) do
  local id = member:match('([^\31]*)$')
  local failed_at, label, failure, element = cmsgpack.unpack(call('HGET', letters, id))
  local m = parse(element)
  local start = m.rest:find('\n', 1, true) or 0
  page[i] = { id, failed_at, tonumber(m.at) or 0, tonumber(m.attempts) or 0, failure, cause_of(label), #m.rest - start,
    m.rest:sub(start + 1, start + ${PREVIEW_BYTES}) }
end
return page
`,
);

type RawLetter = [string, number, number, number, string, string, number, string];

/** Newest first. `before` is the `placeOf` a letter. */
export async function readDeadLetters(
  link: RedisLink,
  shard: Shard,
  request: { cause: string; before?: string; limit: number },
): Promise<DeadLetter[]> {
  const page = await runOnShard<RawLetter[]>(link, shard, PAGE, request);
  return page.map(([id, failedAt, enqueuedAt, attempts, failure, cause, bytes, preview]) => ({
    id,
    failedAt,
    enqueuedAt,
    attempts,
    error: JSON.parse(failure) as DeadLetter['error'],
    cause,
    bytes,
    preview,
  }));
}

export function placeOf({ failedAt, id }: DeadLetter): Buffer {
  return Buffer.from(`${failedAt}\x1f${id}`);
}

const CAUSES = shardScript(
  ['no-writes'],
  String.raw`
local found, ranked = {}, call('ZRANGE', causes, 0, ${MAX_CAUSES - 1}, 'REV', 'WITHSCORES')
for i = 1, #ranked, 2 do found[#found + 1] = { cause_of(ranked[i]), ranked[i], tonumber(ranked[i + 1]) } end
return found
`,
);

export async function readCauses(link: RedisLink, shard: Shard): Promise<Cause[]> {
  const found = await runOnShard<[string, string, number][]>(link, shard, CAUSES, {});
  return found.map(([cause, label, count]) => ({ cause, label, count }));
}

// A replay goes around dedupe, and a discard forgets the id, so that the message can be sent anew.
const TAKE_OUT = shardScript(
  ['allow-oom'],
  String.raw`
local chosen = request.ids
if not chosen then
  local group = request.cause .. '\31'
  chosen = call('ZRANGE', dead, '[' .. group, '(' .. group .. request.failedBefore, 'BYLEX', 'LIMIT', 0, 500)
end
local taken, bytes = 0, 0
for _, member in ipairs(chosen) do
  local id = member:match('([^\31]*)$')
  local letter = call('HGET', letters, id)
  if letter then
    local failed_at, label, _, element = cmsgpack.unpack(letter)
    local m, place = parse(element), failed_at .. '\31' .. id
    call('HDEL', letters, id)
    call('ZREM', dead, '\31' .. place, cause_of(label) .. '\31' .. place)
    if tonumber(call('ZINCRBY', causes, -1, label)) <= 0 then call('ZREM', causes, label) end
    if request.replay then
      if m.mark ~= '' then call('HSET', ids, id, 'w' .. m.mark:sub(2)) end
      m.attempts, m.crashes, m.snoozes = '', '', ''
      postpone(m, now)
    else call('HDEL', ids, id) end
    taken, bytes = taken + 1, bytes + #element
    if bytes > 2 ^ 24 and not request.ids then break end
  end
end
commit()
wake_consumers()
return taken
`,
);

export type Choice = { ids: string[] } | { cause: string; failedBefore: number };

/** Replays or discards the letters with these ids, or some of the oldest with this cause ('' for any). */
export function takeOutDeadLetters(
  link: RedisLink,
  shard: Shard,
  choice: Choice,
  replay: boolean,
): Promise<number> {
  return changeShard(link, shard, TAKE_OUT, { ...choice, replay });
}
