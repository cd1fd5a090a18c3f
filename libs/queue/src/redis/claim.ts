import type { Envelope } from './envelope.js';
import { HAND_OFF } from './lua/claims.js';
import { SETTLE } from './lua/settle.js';
import { LIMITS, TAKE } from './lua/take.js';
import type { ReplicaAbsence } from './replicas.js';
import type { Settlement } from './settle.js';
import { shardScript } from './shard-script.js';

export interface RateLimit {
  max: number;
  per: number;
}

export interface GroupLimits {
  concurrency?: number;
  rateLimit?: RateLimit;
}

/** What a listener's options mean for its queue. */
export interface QueueRules {
  newestLeft: boolean;
  window: number;
  limit: number;
  rate?: RateLimit;
  globalConcurrency?: number;
  group?: GroupLimits;
  keepResult?: number;
  keepFinished?: { age: number; count: number };
  /** Where the jobs that are kept are announced. */
  jobChannel?: string;
  /** It is absent for `wait`. */
  onChildFailure?: 'fail' | 'continue';
  /** The listener's application, or '' if it has no name. It is absent for the queues that all applications share. */
  application?: string;
}

export interface ClaimRequest {
  settlements: Settlement[];
  /** How many claims the consumer believes it holds once these are settled, and how many open messages. */
  holding: number;
  running: number;
  claim: number;
  count: number;
  bytes: number;
  /** Take the first suspect instead, unless it has crashed more often than this. */
  suspectUpTo?: number;
  /** If there is nothing to take, let the next push hand its messages over under this claim. */
  offers: boolean;
  /** The whole queue is to rest for so many milliseconds. */
  restFor?: number;
}

export interface ClaimedMessages {
  count: number;
  /** Close to what they take, headers included. */
  bytes: number;
  /** An element that cannot be read is an error in its place. */
  read(): (Envelope | Error)[];
}

export interface ClaimReply {
  messages: ClaimedMessages;
  /** Set if a replica was missing when the others confirmed the claim. */
  absence?: ReplicaAbsence;
  /** Whether another claim would get messages now. */
  more: boolean;
  /** When a timer is due, a limit lifts or something expires, by `performance.now()`. */
  wakeAt: number;
  /** How often the first suspect has crashed, or 0 without one. */
  suspectCrashes: number;
  now: number;
  realNow: number;
  rare: {
    /** The claims that Redis has for this consumer, when their number is not the expected one. */
    claims?: number[] | object;
    /** The consumer's running messages that have been canceled. */
    canceled?: [claim: number, place: number][];
    /** The application that owns the queue, when it is another. */
    owner?: string;
    droppedLetters?: number;
    /** The claim counts against its groups, although the listener does not limit them. */
    charged?: true;
    /** The claims of the settlements that Redis did not have. */
    unknown?: number[];
  };
}

export const SETTLE_AND_CLAIM = shardScript(
  ['allow-oom'],
  [SETTLE, LIMITS, TAKE, HAND_OFF],
  String.raw`
local meta, held, rare = shard.meta, shard.extra_keys[1], {}

-- Producers' scripts read these settings too, and a wipe of Redis loses them.
if request.application and meta.owner and meta.owner ~= request.application then rare.owner = meta.owner
elseif meta.window ~= request.window or meta.limit ~= request.limit or (not meta.newestLeft) == request.newestLeft
  or meta.onChildFailure ~= request.onChildFailure or (not meta.track) ~= (not request.keepFinished) then
  Shard.set(shard, 'track', request.keepFinished and 1)
  Shard.set(shard, 'onChildFailure', request.onChildFailure)
  Shard.set(shard, 'window', request.window)
  Shard.set(shard, 'limit', request.limit)
  Shard.set(shard, 'newestLeft', request.newestLeft and 1 or nil)
  if (request.application or '') ~= '' then Shard.set(shard, 'owner', request.application) end
end

local completed = 0
shard.is_replica_missing, shard.job_channel = request.absence, request.jobChannel
for _, settlement in ipairs(request.settlements) do
  local count = Settle.claim(shard, request, held, settlement)
  if count then completed = completed + count
  elseif settlement.outcomes ~= '' then rare.unknown = { settlement.claim, unpack(rare.unknown or {}) } end
end
Shard.count(shard, 'completed', completed)
if request.restFor then Shard.set(shard, 'restUntil', math.max(meta.restUntil or 0, math.ceil(Delays.due_after(shard, request.restFor))))
elseif meta.restUntil and meta.restUntil <= shard.now then Shard.set(shard, 'restUntil', nil) end
local next_due = Delays.promote(shard)
Shard.commit(shard)
local has_groups = request.group or meta.groupRules or meta.inLines > 0
if has_groups then GroupRules.end_rests(shard) end
local group_limits = request.group or (meta.groupRules and {} or nil)

local allowed, rate_lifts = (meta.paused or meta.restUntil or rare.owner) and 0 or math.huge, nil
if request.rate and allowed > 0 then allowed, rate_lifts = Limits.rate_allowance(shard, request.rate) end
if request.globalConcurrency then
  allowed = math.min(allowed, request.globalConcurrency - request.running - Limits.running_elsewhere(shard, request.consumer))
end

local claim = Take.new_claim(math.min(request.count, allowed), request.bytes, group_limits, request.idPrefix .. request.claim .. '.')
if request.suspectUpTo then Take.suspect(shard, claim, request.suspectUpTo) else Take.fill(shard, claim) end
local taken = #claim.elements
local packed = taken > 0 and Claims.store(shard, held, request.claim, claim)
local suspect_crashes = allowed > taken and Take.first_suspect(shard, group_limits) or 0
Shard.commit(shard)
if request.rate and taken > 0 then rate_lifts = math.min(rate_lifts or math.huge, Limits.spend_rate(shard, request.rate, taken)) end
if request.globalConcurrency then Limits.state_running(shard, request.consumer, request.running + taken) end

local claims, length = call('HLEN', held) / 2, call('LLEN', shard.keys.list)
if claims > 0 then Leases.renew(shard, request) else call('HDEL', shard.keys.holders, request.consumer) end
if claims ~= request.holding + math.min(taken, 1) then rare.claims = Claims.ids(held) end
if meta.aborting > 0 then rare.canceled = Claims.canceled(held) end
rare.droppedLetters, rare.charged = shard.dropped_letters, claim.charged and not request.group or nil
Sightings.note(shard, length)
if request.absence and length == 0 then Adopt.note_empty_list(shard, request.absence) end
if claims == 0 and length == 0 then Endings.tidy(shard) end
HandOff.offer(shard, request.consumer, request.offer and claims == 0 and not rare.owner and {
  consumer = request.consumer, lease = request.lease, server = request.server, held = held, claim = request.claim,
  channel = request.presence .. request.consumer, count = request.count, bytes = request.offer, owner = meta.owner,
})

local more = allowed > taken and (length > 0 or Rotation.next_score(shard) ~= nil)
-- Under globalConcurrency, other consumers must be woken for the slots that this one freed and did not fill again.
Ready.wake(shard, wake_channel, more and request.globalConcurrency and request.settlements[1])
if shard.timer_moved_up then next_due = Delays.next_due(shard) end
local never = math.huge
local wake_at = math.min(next_due or never, rate_lifts or never, meta.restUntil or never,
  has_groups and Groups.next_rest_end(shard) or never, Ids.expire(shard, request.squeeze) or never, Details.expire(shard) or never,
  request.keepFinished and Jobs.expire(shard, request.keepFinished, request.squeeze) or never)
local wake_in = wake_at == never and -1 or math.max(0, math.min(wake_at - shard.now, 1e9) * 1000 - shard.microseconds)
return { packed, taken, meta.inspect and 1 or 0, more and 1 or 0, wake_in, suspect_crashes,
  shard.now, shard.real_now, next(rare) and cjson.encode(rare) or false }
`,
);
