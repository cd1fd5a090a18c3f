import { luaModule } from './module.js';
import { SHARD } from './shard.js';

const LEAST_INTERVAL_MS = 1000;
const MOST_SIGHTINGS = 64;

/**
 * Gives an age to plain elements, which carry no time. Whoever looks at the list notes the time and the position
 * of its newest element, counted from all that was popped. An element is as old as the first sighting that reaches it.
 */
export const SIGHTINGS = luaModule(
  [SHARD],
  String.raw`
local Sightings = {}

local function read_sightings(shard)
  shard.sightings = shard.sightings or (shard.meta.sightings and cmsgpack.unpack(shard.meta.sightings)) or {}
  return shard.sightings
end

function Sightings.clear(shard)
  if not shard.meta.sightings then return end
  call('HDEL', shard.keys.meta, 'sightings', 'popped', 'head')
  shard.meta.sightings, shard.meta.popped, shard.sightings = nil, 0, nil
end

-- Called for elements that leave the old end of the list, and with a negative count for those that return there.
function Sightings.advance(shard, count)
  if shard.meta.sightings then Shard.count(shard, 'popped', count) end
end

function Sightings.note(shard, length)
  if length == 0 then return Sightings.clear(shard) end
  local sightings = read_sightings(shard)
  local last = sightings[#sightings]
  local position = shard.meta.popped + length
  -- Another client has removed elements, presumably the oldest.
  if last and position < last[2] then return Sightings.advance(shard, last[2] - position) end
  if last and (position == last[2] or shard.real_now - last[1] < ${LEAST_INTERVAL_MS}) then return end
  local kept, step = {}, #sightings < ${MOST_SIGHTINGS} and 1 or 2
  for i = 1, #sightings, step do
    if sightings[i][2] > shard.meta.popped then append(kept, sightings[i]) end
  end
  append(kept, { shard.real_now, position })
  shard.sightings = kept
  Shard.set(shard, 'sightings', cmsgpack.pack(kept))
end

-- When the element at this place, counted from 1 at the old end, was first seen.
function Sightings.time_of(shard, place)
  for _, sighting in ipairs(read_sightings(shard)) do
    if sighting[2] >= shard.meta.popped + place then return sighting[1] end
  end
  return shard.real_now
end
`,
);
