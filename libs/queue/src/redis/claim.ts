import { decode, type Envelope, newId } from './envelope.js';
import type { Shard } from './keys.js';
import { type Holder, leaseRequest } from './leases.js';
import type { RedisLink } from './link.js';
import { HAND_OFF } from './lua/claims.js';
import { SETTLE } from './lua/settle.js';
import { LIMITS, TAKE } from './lua/take.js';
import { IDS_SHARE, JUNK_SHARE, MemoryGauge } from './memory.js';
import type { Primary } from './primary.js';
import { TEXT_SEPARATOR } from './push.js';
import type { Settlement } from './settle.js';
import { leastKeys, shardScript } from './shard-script.js';

/** What a remembered id takes in Redis, roughly. */
const BYTES_FOR_AN_ID = 160;
/** While a replica is missing, a producer learns from the marker that its message is done, and needs this long. */
const LEAST_MARKER_AGE_MS = 3000;
const MOST_HANDED_OFF_BYTES = 65_536;

export interface RateLimit {
  max: number;
  per: number;
}

/** What a listener's options mean for its queue. */
export interface QueueRules {
  newestLeft: boolean;
  window: number;
  limit: number;
  rate?: RateLimit;
  globalConcurrency?: number;
  group?: { concurrency?: number; rateLimit?: RateLimit };
  keepResult?: number;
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

export interface ClaimReply {
  /** An element that cannot be read is an error in its place. */
  envelopes: (Envelope | Error)[];
  /** Whether another claim would get messages now. */
  more: boolean;
  /** Milliseconds until a timer is due, a limit lifts or something expires, or -1 for never. */
  wakeIn: number;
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
  };
}

export interface HandOff {
  claim: number;
  realNow: number;
  now: number;
  envelopes: Envelope[];
  /** Keeps the others from taking the messages back. It is on its way when this returns. */
  confirm(): void;
}

const SETTLE_AND_CLAIM = shardScript(
  ['allow-oom'],
  [SETTLE, LIMITS, TAKE, HAND_OFF],
  String.raw`
local meta, held, rare = shard.meta, shard.extra_keys[1], {}

-- Producers' scripts read these settings too, and a wipe of Redis loses them.
if request.application and meta.owner and meta.owner ~= request.application then rare.owner = meta.owner
elseif meta.window ~= request.window or meta.limit ~= request.limit or (not meta.newestLeft) == request.newestLeft then
  Shard.set(shard, 'window', request.window)
  Shard.set(shard, 'limit', request.limit)
  Shard.set(shard, 'newestLeft', request.newestLeft and 1 or nil)
  if (request.application or '') ~= '' then Shard.set(shard, 'owner', request.application) end
end

local completed = 0
for _, settlement in ipairs(request.settlements) do completed = completed + Settle.claim(shard, request, held, settlement) end
Shard.count(shard, 'completed', completed)
if request.restFor then Shard.set(shard, 'restUntil', math.max(meta.restUntil or 0, Delays.due_after(shard, request.restFor)))
elseif meta.restUntil and meta.restUntil <= shard.now then Shard.set(shard, 'restUntil', nil) end
local next_due = Delays.promote(shard)
Shard.commit(shard)
local has_groups = request.group or meta.inLines > 0
if has_groups then Groups.end_rests(shard) end

local allowed, rate_lifts = (meta.paused or meta.restUntil or rare.owner) and 0 or math.huge, nil
if request.rate and allowed > 0 then allowed, rate_lifts = Limits.rate_allowance(shard, request.rate) end
if request.globalConcurrency then
  allowed = math.min(allowed, request.globalConcurrency - request.running - Limits.running_elsewhere(shard, request.consumer))
end

local claim = Take.new_claim(math.min(request.count, allowed), request.bytes, request.group, request.idPrefix .. request.claim .. '.')
if request.suspectUpTo then Take.suspect(shard, claim, request.suspectUpTo) else Take.fill(shard, claim) end
local taken = #claim.elements
local packed = taken > 0 and Claims.store(held, request.claim, claim)
local suspect_crashes = allowed > taken and Take.first_suspect(shard, request.group) or 0
Shard.commit(shard)
if request.rate and taken > 0 then rate_lifts = math.min(rate_lifts or math.huge, Limits.spend_rate(shard, request.rate, taken)) end
if request.globalConcurrency then Limits.state_running(shard, request.consumer, request.running + taken) end

local claims, length = call('HLEN', held) / 2, call('LLEN', shard.keys.list)
if claims > 0 then Leases.renew(shard, request) else call('HDEL', shard.keys.holders, request.consumer) end
if claims ~= request.holding + math.min(taken, 1) then rare.claims = Claims.ids(held) end
if meta.aborting > 0 then rare.canceled = Claims.canceled(held) end
rare.droppedLetters = shard.dropped_letters
Sightings.note(shard, length)
if claims == 0 and length == 0 then Endings.tidy(shard) end
HandOff.offer(shard, request.consumer, request.offer and claims == 0 and not rare.owner and {
  consumer = request.consumer, lease = request.lease, server = request.server, held = held, claim = request.claim,
  channel = request.presence .. request.consumer, count = request.count, bytes = request.offer, owner = meta.owner,
})

local more = allowed > taken and (length > 0 or Lines.next_priority(shard) ~= nil)
-- The others have to hear of slots that this consumer freed and did not fill again.
Ready.wake(shard, wake_channel, more and request.globalConcurrency and request.settlements[1])
if shard.timer_moved_up then next_due = Delays.next_due(shard) end
local never = math.huge
local wake_at = math.min(next_due or never, rate_lifts or never, meta.restUntil or never,
  has_groups and Groups.next_rest_end(shard) or never, Ids.expire(shard, request.squeeze) or never, Details.expire(shard) or never)
return { packed, more and 1 or 0, wake_at == never and -1 or math.max(0, wake_at - shard.now), suspect_crashes,
  shard.now, shard.real_now, next(rare) and cjson.encode(rare) or false }
`,
);

type RawReply = [Buffer | null, number, number, number, number, number, Buffer | null];

/** One consumer's calls to one shard. */
export class Claimer {
  private readonly keys: string[];
  private readonly wakeChannel: string;
  /** Starts the ids that plain elements get. */
  private readonly idPrefix = `${newId()}.`;
  /** The part of the request that stays the same for as long as the server does, as JSON. */
  private constant = { server: '', json: '' };

  constructor(
    private readonly link: RedisLink,
    private readonly shard: Shard,
    private readonly holder: Holder,
    private readonly rules: QueueRules,
    private readonly maxMessageBytes: number,
  ) {
    this.keys = [...leastKeys(link, shard), shard.heldBy(holder.consumer)];
    this.wakeChannel = link.channel(shard.wakeChannel);
  }

  /** A hand-off passes by the limits, does not wait for replicas, and writes a key that a Cluster wants declared. */
  get mayOffer(): boolean {
    const { topology, waitsForReplicas } = this.link.address;
    const { rate, globalConcurrency, group } = this.rules;
    return topology !== 'cluster' && !waitsForReplicas && !rate && !globalConcurrency && !group;
  }

  /** One round trip settles what is done, moves due timers to the list and takes the next messages. */
  settleAndClaim(request: ClaimRequest): Promise<ClaimReply> {
    return this.link.run(this.shard.list, async (primary, deadline) => {
      const reading = MemoryGauge.of(primary).refresh();
      if (reading) await reading;
      const [packed, more, wakeIn, suspectCrashes, now, realNow, rare] = await primary.evaluate<RawReply>(
        SETTLE_AND_CLAIM,
        this.keys,
        [this.encode(primary, request), this.wakeChannel],
        { binary: true },
      );
      const envelopes = packed ? unpackClaim(packed) : [];
      // Nothing runs that a failover could forget: a listener that was halfway through would never be called
      // again, and a plain element would come back under a new id.
      if (packed) await Promise.all([primary.replicate(deadline), this.fetchBodies(primary, envelopes)]);
      const parsed = (rare ? JSON.parse(rare.toString()) : {}) as ClaimReply['rare'];
      return { envelopes, more: more === 1, wakeIn, suspectCrashes, now, realNow, rare: parsed };
    });
  }

  /** Reads what a push published on the consumer's presence channel. */
  readHandOff(text: string): HandOff {
    const [claim, realNow, now, lease, ...elements] = text.split(TEXT_SEPARATOR);
    const args = [this.shard.key('holders'), this.holder.consumer, lease];
    return {
      claim: Number(claim),
      realNow: Number(realNow),
      now: Number(now),
      envelopes: elements.map((element) => decode(Buffer.from(element))),
      // If this fails, the next call to Redis writes the lease or finds the claim gone.
      confirm: () =>
        void this.link
          .primaryOf(this.shard.list)
          ?.send('hset', args)
          .catch(() => undefined),
    };
  }

  private encode(primary: Primary, request: ClaimRequest): string {
    if (this.constant.server !== primary.runId || this.constant.json === '') {
      const lease = leaseRequest(this.link, this.shard, primary.runId, this.holder);
      const json = JSON.stringify({ ...lease, ...this.rules, idPrefix: this.idPrefix });
      this.constant = { server: primary.runId, json: json.slice(0, -1) };
    }
    const { limit, isShort } = MemoryGauge.of(primary);
    const age = this.link.address.waitsForReplicas ? LEAST_MARKER_AGE_MS : 0;
    const varying = {
      ...request,
      offer: request.offers ? Math.min(request.bytes, MOST_HANDED_OFF_BYTES) : undefined,
      junkBytes: limit > 0 ? Math.floor(limit * JUNK_SHARE) : undefined,
      squeeze: isShort ? { limit: Math.floor((limit * IDS_SHARE) / BYTES_FOR_AN_ID), age } : undefined,
    };
    return `${this.constant.json},${JSON.stringify(varying).slice(1)}`;
  }

  /** A payload that another client pushed and that is too large for this listener is left where it is. */
  private async fetchBodies(primary: Primary, envelopes: ClaimReply['envelopes']): Promise<void> {
    const large = envelopes.filter(
      (each): each is Envelope =>
        !(each instanceof Error) && each.bodyField !== undefined && !each.exceeds(this.maxMessageBytes),
    );
    if (large.length === 0) return;
    const args = [this.shard.key('bodies'), ...large.map(({ bodyField }) => bodyField!)];
    const bodies = await primary.send<(Buffer | null)[]>('hmget', args, true);
    large.forEach((envelope, index) => envelope.attachBody(bodies[index]));
  }
}

/** A claim is MessagePack: an array whose first member is the array of elements. One reply is quicker to read than many. */
function unpackClaim(packed: Buffer): ClaimReply['envelopes'] {
  let offset = 1;
  const readLength = (): number => {
    const tag = packed[offset++];
    if (tag < 0xc0) return tag & (tag < 0xa0 ? 0x0f : 0x1f);
    const width = tag === 0xd9 ? 1 : tag === 0xda || tag === 0xdc ? 2 : 4;
    offset += width;
    return packed.readUIntBE(offset - width, width);
  };
  const envelopes: ClaimReply['envelopes'] = [];
  for (let left = readLength(); left > 0; left--) {
    const length = readLength();
    try {
      envelopes.push(decode(packed, offset, offset + length));
    } catch (error) {
      envelopes.push(error as Error);
    }
    offset += length;
  }
  return envelopes;
}
