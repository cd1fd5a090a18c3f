import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { LEASES } from './lua/claims.js';
import { shardArguments, shardScript } from './shard-script.js';

export interface Holder {
  consumer: string;
  lease: number;
}

/** The fields that the scripts' `Leases` functions take as the asker. */
export function leaseRequest(link: RedisLink, shard: Shard, server: string, holder: Holder): object {
  return { ...holder, server, presence: link.channel(shard.presenceChannel('')) };
}

const FIND_GONE = shardScript(
  ['allow-oom'],
  [LEASES],
  String.raw`
local gone, leases = {}, call('HGETALL', shard.keys.holders)
for i = 1, #leases, 2 do
  if leases[i] ~= request.consumer and Leases.judge(shard, request, leases[i], leases[i + 1]) then append(gone, leases[i]) end
end
return gone
`,
);

/** The other holders that have died or let their lease run out. It takes two calls, a grace period apart, to tell. */
export function findGoneHolders(link: RedisLink, shard: Shard, asker: Holder): Promise<string[]> {
  return link.run(shard.list, (primary) =>
    primary.evaluate(
      FIND_GONE,
      shard.keys,
      shardArguments(link, shard, leaseRequest(link, shard, primary.runId, asker)),
    ),
  );
}
