import type { QueueRules } from './claim.js';
import type { Envelope } from './envelope.js';
import type { Shard } from './keys.js';
import { type Holder, leaseRequest } from './leases.js';
import type { RedisLink } from './link.js';
import { LEASES } from './lua/claims.js';
import { DETAILS } from './lua/ids.js';
import { SETTLE } from './lua/settle.js';
import type { Failure } from './settle.js';
import { runOnShard, shardArguments, shardScript } from './shard-script.js';

/** One death says nothing about a message. From the second on, it is run apart from its batch. */
const SUSPECT_FROM_CRASHES = 2;

const RECOVER = shardScript(
  ['allow-oom'],
  [LEASES, SETTLE],
  String.raw`
local held, dead_ids = shard.extra_keys[1], {}
local lease = call('HGET', shard.keys.holders, request.gone)
if not lease then return dead_ids end
local is_gone, is_blamed, may_be_running = Leases.judge(shard, request, request.gone, lease)
if not is_gone then return dead_ids end

local function put_back(message, claim)
  if Endings.finish_if_done_late(shard, message) then return end
  message.started_at = claim.at
  -- A request never runs twice at once. Its sender hears from the silent holder, or times out.
  if may_be_running and Header.rest(message):find('^.{"reply":') then return Endings.discard(shard, message) end
  if is_blamed then Header.increment(message, 'crashes') end
  Header.format(message)
  local crashes, ran_alone = tonumber(message.crashes) or 0, claim.suspect_crashes >= request.maxCrashes - 1
  if ran_alone and crashes >= request.maxCrashes then
    DeadLetters.add(shard, message, request)
    append(dead_ids, message.id)
  elseif crashes >= math.min(${SUSPECT_FROM_CRASHES}, request.maxCrashes - 1) then call('RPUSH', shard.keys.suspects, message.element)
  else Ready.restore(shard, message) end
end

for _, entry in ipairs(Claims.unsettled(shard, held)) do
  if entry.claim.charged then Groups.release(shard, entry.message.group) end
  if entry.letter == Code.place.canceled then Settle.canceled(shard, entry.message) else put_back(entry.message, entry.claim) end
end
call('UNLINK', held)
call('HDEL', shard.keys.holders, request.gone)
call('HDEL', shard.keys.running, request.gone)
Shard.commit(shard)
Ready.wake(shard, wake_channel, true)
return dead_ids
`,
);

export interface Recovery extends Failure {
  gone: string;
  maxCrashes: number;
}

/** Puts a gone consumer's messages back. Returns the ids of those that became dead letters instead. */
export function recover(link: RedisLink, shard: Shard, asker: Holder, recovery: Recovery): Promise<string[]> {
  return link.run(shard.list, (primary) =>
    primary.evaluate(
      RECOVER,
      [...shard.keys, shard.heldBy(recovery.gone)],
      shardArguments(link, shard, { ...leaseRequest(link, shard, primary.runId, asker), ...recovery }),
    ),
  );
}

/** Long enough for the message to be claimed, or taken from the next process that goes silent. */
const LATE_SUCCESS_KEPT_MS = 3_600_000;

const NOTE_LATE_SUCCESS = shardScript(
  ['allow-oom'],
  [DETAILS],
  String.raw`
if not shard.meta.window then return end
Details.keep_for(shard, Code.detail.late, request.attempt, request.ending, ${LATE_SUCCESS_KEPT_MS})
Shard.set(shard, 'inspect', 1)
Shard.commit(shard)
`,
);

export interface LateEnding extends Pick<QueueRules, 'keepFinished' | 'keepResult'> {
  startedAt: number;
  result?: string;
  progress?: string;
}

/** For a call that succeeded after its lease was lost. Its message then ends as done, and is not started again. */
export function noteLateSuccess(
  link: RedisLink,
  shard: Shard,
  envelope: Envelope,
  ending: LateEnding,
): Promise<void> {
  const attempt = [envelope.id, envelope.enqueuedAt, envelope.attempts, envelope.snoozes].join('\x1f');
  return runOnShard(link, shard, NOTE_LATE_SUCCESS, { attempt, ending: JSON.stringify(ending) });
}
