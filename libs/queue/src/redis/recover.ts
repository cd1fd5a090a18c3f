import { OPEN } from './settle.js';
import type { Shard } from './keys.js';
import { type Holder, leaseRequest, LEASES } from './leases.js';
import type { RedisLink } from './link.js';
import { shardArguments, shardScript } from './shard-script.js';

/** One death says nothing about a message. From the second on it is run apart from its batch. */
const SUSPECT_FROM_CRASHES = 2;

const RECOVER = shardScript(
  ['allow-oom'],
  String.raw`${LEASES}
local lease = call('HGET', holders, request.gone)
if not lease then return {} end
local gone, blamed = judge(request.gone, lease)
if not gone then return {} end

local claims, buried = {}, {}
for _, field in ipairs(call('HKEYS', held)) do claims[#claims + 1] = tonumber(field) end
table.sort(claims)
for _, claim in ipairs(claims) do
  local states, packed = unpack(call('HMGET', held, claim, claim .. ':messages'))
  local elements, crashes_as_suspect = unpack(cmsgpack.unpack(packed))
  local ran_alone = crashes_as_suspect >= request.maxCrashes - 1
  for i, element in ipairs(elements) do
    if states:sub(i, i) == '${OPEN}' then
      local m = parse(element, request.gone .. '.' .. claim .. '.' .. i)
      if blamed then m.crashes = plus_one(m.crashes) end
      local crashes = tonumber(m.crashes) or 0
      if ran_alone and crashes >= request.maxCrashes then
        bury(m, request.label, request.failure)
        buried[#buried + 1] = m.id
      elseif crashes >= math.min(${SUSPECT_FROM_CRASHES}, request.maxCrashes - 1) then call('RPUSH', suspects, format(m))
      else returning[#returning + 1] = format(m) end
    end
  end
end
call('UNLINK', held)
call('HDEL', holders, request.gone)
commit()
wake_consumers(true)
return buried
`,
);

export interface Recovery {
  gone: string;
  maxCrashes: number;
  label: string;
  failure: string;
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
