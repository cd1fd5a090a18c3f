import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { DELAYS } from './lua/delays.js';
import { DEAD_LETTERS } from './lua/dead-letters.js';
import {
  type MessageSummary,
  type RawSummary,
  readSummary,
  type StoredError,
  SUMMARY,
} from './lua/summary.js';
import { changeShard, runOnShard, shardScript } from './shard-script.js';

const MAX_CAUSES = 100;
/** Ends a label that was cut. */
export const CUT_MARK = '…';

export interface DeadLetter extends MessageSummary {
  failedAt: number;
  error: StoredError;
  cause: string;
}

/** Dead letters whose errors differ only in numbers, ids and quoted values. */
export interface Cause {
  cause: string;
  label: string;
  labelCut: boolean;
  count: number;
}

const PAGE = shardScript(
  ['no-writes'],
  [DEAD_LETTERS, SUMMARY],
  String.raw`
local prefix, page = request.cause .. '\31', {}
local before = request.before and '(' .. prefix .. request.before or '(' .. request.cause .. '\32'
for i, member in ipairs(call('ZRANGE', shard.keys.dead, before, '[' .. prefix, 'BYLEX', 'REV', 'LIMIT', 0, request.limit)) do
  local letter = DeadLetters.read(shard, DeadLetters.id_of(member))
  page[i] = { Summary.of(shard, letter.message, letter.failure), letter.failed_at, DeadLetters.cause_of(letter.label) }
end
return page
`,
);

/** Newest first. `before` is the `placeOf` a letter. */
export async function readDeadLetters(
  link: RedisLink,
  shard: Shard,
  request: { cause: string; before?: string; limit: number },
): Promise<DeadLetter[]> {
  const page = await runOnShard<[RawSummary, number, string][]>(link, shard, PAGE, request);
  return page.map(
    ([summary, failedAt, cause]) => ({ ...readSummary(summary), failedAt, cause }) as DeadLetter,
  );
}

export function placeOf({ failedAt, id }: DeadLetter): Buffer {
  return Buffer.from(`${failedAt}\x1f${id}`);
}

const CAUSES = shardScript(
  ['no-writes'],
  [DEAD_LETTERS],
  String.raw`
local causes, ranked = {}, call('ZRANGE', shard.keys.causes, 0, ${MAX_CAUSES - 1}, 'REV', 'WITHSCORES')
for i = 1, #ranked, 2 do append(causes, { DeadLetters.cause_of(ranked[i]), ranked[i], tonumber(ranked[i + 1]) }) end
return { causes, call('ZCARD', shard.keys.causes), call('HLEN', shard.keys.letters), DeadLetters.newest(shard) }
`,
);

export interface ShardCauses {
  /** The largest ones. */
  causes: Cause[];
  totalCauses: number;
  dead: number;
  /** The time of the newest letter. All that come after this reading have a later one. */
  newest: number;
}

export async function readCauses(link: RedisLink, shard: Shard): Promise<ShardCauses> {
  type Reply = [[string, string, number][], number, number, number];
  const [found, totalCauses, dead, newest] = await runOnShard<Reply>(link, shard, CAUSES, {});
  const causes = found.map(([cause, label, count]) => ({
    cause,
    label,
    labelCut: label.endsWith(CUT_MARK),
    count,
  }));
  return { causes, totalCauses, dead, newest };
}

// A replay goes around dedupe, and a discard forgets the id, so that the message can be sent anew.
const TAKE_OUT = shardScript(
  ['allow-oom'],
  [DEAD_LETTERS, DELAYS],
  String.raw`
local function replay(message)
  Ids.mark(shard, message, Code.marker.waiting)
  message.attempts, message.crashes, message.snoozes, message.expires = '', '', '', ''
  if message.body ~= '' then
    Shard.set(shard, 'inspect', 1)
    Shard.note_size(shard, Header.body_size(message))
  end
  Endings.number_copy(shard, message)
  Delays.schedule(shard, message, shard.now)
  Jobs.store_copy(shard, message)
  Children.note_death(shard, Header.rest(message), false)
end

local chosen, taken, bytes = request.ids, 0, 0
if not chosen then
  local prefix = request.cause .. '\31'
  local bound = ('%013.0f'):format(request.upTo + 1)
  chosen = call('ZRANGE', shard.keys.dead, '[' .. prefix, '(' .. prefix .. bound, 'BYLEX', 'LIMIT', 0, 500)
end
for _, member in ipairs(chosen) do
  local letter = DeadLetters.read(shard, DeadLetters.id_of(member))
  if letter then
    DeadLetters.remove(shard, letter)
    if request.replay then replay(letter.message) else Endings.discard(shard, letter.message) end
    taken, bytes = taken + 1, bytes + #letter.message.element
    if bytes > 2 ^ 24 and not request.ids then break end
  end
end
Shard.commit(shard)
Ready.wake(shard, wake_channel)
return taken
`,
);

export type Choice = { ids: string[] } | { cause: string; upTo: number };

/** Replays or discards the letters with these ids, or some of the oldest with this cause ('' for any). */
export function takeOutDeadLetters(
  link: RedisLink,
  shard: Shard,
  choice: Choice,
  replay: boolean,
): Promise<number> {
  return changeShard(link, shard, TAKE_OUT, { ...choice, replay });
}
