import type { Shard } from './keys.js';
import type { Primary } from './primary.js';
import { script } from './script.js';

/** A shard's place in the survey, and what was found there. */
export type Finding = [place: number, hasWork: 1 | null, hasOtherHolders: 1 | null, hasOwnLease: 1 | null];

// The keys go undeclared so that one call covers every slot of a primary. That is safe for a hint: a slot that
// has moved reads as an error, which counts as work, and the claim that follows is redirected.
const SURVEY = script(
  ['no-writes', 'allow-cross-slot-keys'],
  String.raw`
local findings = {}
for place, shard in ipairs(cjson.decode(ARGV[2])) do
  local list, prefix = shard[1], shard[2]
  local suspects, rotation, holders = prefix .. 'suspects', prefix .. 'rotation', prefix .. 'holders'
  local found = redis.pcall('EXISTS', list, suspects, rotation, holders)
  -- After a wipe, the consumer's next call restores the queue's owner and settings.
  if type(found) ~= 'number' or (found == 0 and redis.pcall('HEXISTS', prefix .. 'meta', 'window') ~= 1) then
    findings[#findings + 1] = { place - 1, true, false, false }
  elseif found > 0 then
    local own = redis.call('HEXISTS', holders, ARGV[1])
    local has_work = redis.call('EXISTS', list, suspects, rotation) > 0
    findings[#findings + 1] = { place - 1, has_work, redis.call('HLEN', holders) > own, own == 1 }
  end
end
return findings
`,
);

/** Finds what no wake-up announces: plain pushes, and holders that may have died. */
export function survey(primary: Primary, shards: Shard[], consumer: string): Promise<Finding[]> {
  return primary.evaluate(
    SURVEY,
    [],
    [consumer, JSON.stringify(shards.map(({ list, prefix }) => [list, prefix]))],
  );
}
