import type { Shard } from './keys.js';
import type { Primary } from './primary.js';
import { script } from './script.js';

export const Finding = { work: 1, otherHolders: 2, ownLease: 4 } as const;

// The keys go undeclared so that one call covers every slot of a primary. That is safe for a hint: a slot that
// has moved reads as an error, which counts as work, and the claim that follows is redirected.
const SURVEY = script(
  ['no-writes', 'allow-cross-slot-keys'],
  String.raw`
local findings = {}
for place, shard in ipairs(cjson.decode(ARGV[2])) do
  local list, prefix = shard[1], shard[2]
  local suspects, holders = prefix .. 'suspects', prefix .. 'holders'
  local found = redis.pcall('EXISTS', list, suspects, holders)
  if type(found) ~= 'number' then findings[#findings + 1] = { place - 1, ${Finding.work} }
  elseif found > 0 then
    local finding = redis.call('EXISTS', list, suspects) > 0 and ${Finding.work} or 0
    local own = redis.call('HEXISTS', holders, ARGV[1])
    if redis.call('HLEN', holders) > own then finding = finding + ${Finding.otherHolders} end
    findings[#findings + 1] = { place - 1, finding + own * ${Finding.ownLease} }
  end
end
return findings
`,
);

/** Finds what no wake-up announces: plain pushes, and holders that may have died. */
export function survey(
  primary: Primary,
  shards: Shard[],
  consumer: string,
): Promise<[place: number, finding: number][]> {
  return primary.evaluate(
    SURVEY,
    [],
    [consumer, JSON.stringify(shards.map(({ list, prefix }) => [list, prefix]))],
  );
}
