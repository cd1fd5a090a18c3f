import type { Shard } from './keys.js';
import { type Holder, leaseRequest } from './leases.js';
import type { RedisLink } from './link.js';
import { LEASES } from './lua/claims.js';
import { SETTLE } from './lua/settle.js';
import type { Failure } from './settle.js';
import { shardArguments, shardScript } from './shard-script.js';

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
