import { newId } from './envelope.js';
import type { Shard } from './keys.js';
import { type Holder, leaseRequest, LEASES } from './leases.js';
import type { RedisLink } from './link.js';
import { LARGE_MESSAGE_BYTES } from './push.js';
import { OPEN, SETTLE, type Settlement } from './settle.js';
import { shardScript } from './shard-script.js';

export interface ClaimRequest {
  settlements: Settlement[];
  /** How many claims the consumer believes it holds once these are settled. */
  holding: number;
  claim: number;
  count: number;
  bytes: number;
  /** Take the first suspect instead, unless it has crashed more often than this. */
  suspectUpTo?: number;
}

export interface QueueRules {
  newestLeft: boolean;
  window: number;
  limit: number;
  rate?: { max: number; per: number };
}

export interface ClaimReply {
  elements: Buffer[];
  /** Whether another claim would get messages now. */
  more: boolean;
  /** Milliseconds until a timer is due, the rate limit lifts or ids expire; -1 for never. */
  wakeIn: number;
  /** How often the first suspect has crashed; 0 without one. */
  suspectCrashes: number;
  now: number;
  /** The claims that Redis has for this consumer, when their number is not the expected one. */
  actualClaims?: number[];
}

const PROMOTE = String.raw`
local function bytes_to_count(bytes) return math.max(1, math.floor(bytes / (largest or ${LARGE_MESSAGE_BYTES}))) end

local due = next_due()
if due and due <= now then
  local most = largest and bytes_to_count(2 ^ 26) or 1000
  local due_ids = call('ZRANGE', timers, '-inf', now, 'BYSCORE', 'LIMIT', 0, most)
  for i, member in ipairs(due_ids) do due_ids[i] = split_ticket(member) end
  for i, stored in ipairs(get_all(delayed, due_ids)) do
    local element = split_ticket(stored)
    local _, _, key = element:match(LABELS)
    admit(element, due_ids[i], key)
  end
  call('ZREMRANGEBYRANK', timers, 0, #due_ids - 1)
  each_chunk('HDEL', delayed, due_ids)
  due = next_due()
end
commit()
`;

const TAKE = String.raw`
-- The rate limit is a sliding window over a log of claims, so no span of that length ever sees more.
local allowed, rate_lifts = paused and 0 or math.huge, nil
if request.rate and not paused then
  local spent = tonumber(call('HGET', meta, 'spent') or 0)
  while spent > 0 do
    local at, count = cmsgpack.unpack(call('LINDEX', rate, 0))
    rate_lifts = at + request.rate.per + 1
    if rate_lifts > now then break end
    call('LPOP', rate)
    spent, rate_lifts = call('HINCRBY', meta, 'spent', -count), nil
  end
  allowed = request.rate.max - spent
end

local function first_suspect_crashes()
  local element = call('LINDEX', suspects, 0)
  return element and tonumber(parse(element).crashes) or 0
end

local taken, wanted = {}, math.min(request.count, allowed)
if request.suspectUpTo then
  if wanted > 0 and first_suspect_crashes() <= request.suspectUpTo then taken[1] = call('LPOP', suspects) or nil end
else
  local room, adopted, chunk = request.bytes, 0, math.min(wanted, bytes_to_count(request.bytes))
  while chunk > 0 do
    local popped = call(newest_left and 'RPOP' or 'LPOP', list, chunk) or {}
    for _, element in ipairs(popped) do
      if room <= 0 then returning[#returning + 1] = element
      else
        local a, b, c = element:byte(1, 3)
        if a ~= 1 or b ~= 80 or c ~= 66 then
          element = wrap_plain(element, request.idPrefix .. request.claim .. '.' .. (#taken + 1))
          adopted = adopted + 1
          if #element > tonumber(largest or ${LARGE_MESSAGE_BYTES}) then
            largest = #element
            call('HSET', meta, 'largest', largest)
          end
        end
        taken[#taken + 1] = element
        room = room - #element
      end
    end
    chunk = #popped == chunk and room > 0 and math.min(wanted - #taken, bytes_to_count(room)) or 0
  end
  commit()
  if adopted > 0 then call('HINCRBY', meta, 'enqueued', adopted) end
end

if #taken > 0 then
  call('HSET', held, request.claim, ('${OPEN}'):rep(#taken), request.claim .. ':messages', cmsgpack.pack({ taken, request.suspectUpTo or 0 }))
  if request.rate then
    call('RPUSH', rate, cmsgpack.pack(now, #taken))
    call('HINCRBY', meta, 'spent', #taken)
    rate_lifts = rate_lifts or now + request.rate.per + 1
  end
end
`;

const SETTLE_AND_CLAIM = shardScript(
  ['allow-oom'],
  String.raw`${LEASES}
-- Producers' scripts read these too.
if tonumber(window) ~= request.window or tonumber(limit) ~= request.limit or (not newest_left) == request.newestLeft then
  window, limit, newest_left = request.window, request.limit, request.newestLeft
  call('HSET', meta, 'window', window, 'limit', limit, 'newestLeft', 1)
  if not newest_left then call('HDEL', meta, 'newestLeft') end
end
${SETTLE}${PROMOTE}${TAKE}
local claims = call('HLEN', held) / 2
if claims > 0 then renew_lease(request.consumer) else call('HDEL', holders, request.consumer) end
local as_expected = claims == request.holding + math.min(#taken, 1)
if largest and claims == 0 and call('EXISTS', list, timers, lanes, holders) == 0 then call('HDEL', meta, 'largest') end

wake_consumers()
local wake_at = math.min(due or math.huge, rate_lifts or math.huge, forget_ids() or math.huge)
return {
  taken,
  allowed > #taken and call('EXISTS', list) or 0,
  wake_at == math.huge and -1 or math.max(0, wake_at - now),
  allowed > #taken and first_suspect_crashes() or 0,
  now,
  not as_expected and call('HKEYS', held),
}
`,
);

type RawReply = [Buffer[], number, number, number, number, Buffer[] | null];

/** One consumer's calls to one shard. What stays the same between them is encoded once, as an idle queue's latency shows it. */
export class Claimer {
  private readonly keys: string[];
  private readonly wakeChannel: string;
  /** Starts the ids that plain elements get. */
  private readonly idPrefix = `${newId()}.`;
  private constant = { server: '', json: '' };

  constructor(
    private readonly link: RedisLink,
    private readonly shard: Shard,
    private readonly holder: Holder,
    private readonly rules: QueueRules,
  ) {
    this.keys = [...shard.keys, shard.heldBy(holder.consumer)];
    this.wakeChannel = link.channel(shard.wakeChannel);
  }

  /** One round trip settles what is done, moves due timers to the list and takes the next messages. */
  settleAndClaim(request: ClaimRequest): Promise<ClaimReply> {
    const { link, shard } = this;
    return link.run(shard.list, async (primary, deadline) => {
      const json = `${this.constantJson(primary.runId).slice(0, -1)},${JSON.stringify(request).slice(1)}`;
      const [elements, more, wakeIn, suspectCrashes, now, fields] = await primary.evaluate<RawReply>(
        SETTLE_AND_CLAIM,
        this.keys,
        [json, this.wakeChannel],
        { binary: true },
      );
      // Nothing runs that a failover could forget: a listener that was halfway through would never be called
      // again, and a plain element would come back under a new id.
      if (elements.length > 0) await primary.replicate(deadline);
      const actualClaims = fields?.map((field) => Number(field.toString())).filter(Number.isInteger);
      return { elements, more: more === 1, wakeIn, suspectCrashes, now, actualClaims };
    });
  }

  private constantJson(server: string): string {
    if (this.constant.server !== server || this.constant.json === '') {
      const lease = leaseRequest(this.link, this.shard, server, this.holder);
      this.constant = { server, json: JSON.stringify({ ...lease, ...this.rules, idPrefix: this.idPrefix }) };
    }
    return this.constant.json;
  }
}
