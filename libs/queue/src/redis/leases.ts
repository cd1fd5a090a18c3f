import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { shardArguments, shardScript } from './shard-script.js';

/** Long enough for a living consumer to reconnect and renew, short enough to take over within two seconds. */
const GRACE_MS = 1000;

/**
 * A lease is "deadline, server, evidence, doubted since". The evidence says what the holder's absence from its
 * presence channel means: death (watched), nothing (unwatched), or nothing and no blame (new server).
 */
export const LEASES = String.raw`
local function is_present(consumer)
  return call('PUBSUB', 'NUMSUB', request.presence .. consumer)[2] > 0
end

local function write_lease(consumer, deadline, evidence, doubted_since)
  call('HSET', holders, consumer, table.concat({ deadline, request.server, evidence, doubted_since }, ' '))
end

local function renew_lease(consumer)
  write_lease(consumer, real_now + request.lease, is_present(consumer) and 'watched' or 'unwatched', 0)
end

-- Returns whether the holder is gone, and whether that counts against its messages.
local function judge(consumer, lease)
  local deadline, server, evidence, doubted_since = lease:match('^(%d+) (%S*) (%S+) (%d+)$')
  -- A restart or failover dropped every subscription and may have outlasted every lease.
  if server ~= request.server then return write_lease(consumer, real_now + request.lease, 'new-server', 0) end
  local silent = real_now > tonumber(deadline) or (evidence == 'watched' and not is_present(consumer))
  if silent ~= (doubted_since ~= '0') then return write_lease(consumer, deadline, evidence, silent and real_now or 0) end
  return silent and real_now - doubted_since >= ${GRACE_MS}, evidence ~= 'new-server'
end
`;

export interface Holder {
  consumer: string;
  lease: number;
}

export function leaseRequest(link: RedisLink, shard: Shard, server: string, holder: Holder): object {
  return { ...holder, server, presence: link.channel(shard.presenceChannel('')) };
}

const FIND_GONE = shardScript(
  ['allow-oom'],
  String.raw`${LEASES}
local gone, leases = {}, call('HGETALL', holders)
for i = 1, #leases, 2 do
  if leases[i] ~= request.consumer and judge(leases[i], leases[i + 1]) then gone[#gone + 1] = leases[i] end
end
return gone
`,
);

/** The other holders that have died or let their lease run out. It takes two calls, a grace apart, to tell. */
export function findGoneHolders(link: RedisLink, shard: Shard, asker: Holder): Promise<string[]> {
  return link.run(shard.list, (primary) =>
    primary.evaluate(
      FIND_GONE,
      shard.keys,
      shardArguments(link, shard, leaseRequest(link, shard, primary.runId, asker)),
    ),
  );
}
