import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { DELAYS } from './lua/delays.js';
import { ENDINGS } from './lua/endings.js';
import { changeShard, shardScript } from './shard-script.js';
import { readActivity } from './stats.js';

const STEP = 1000;

// One step looks at a bounded number of messages in one part. Each remover returns where to go on, or nil.
// A list, a line or a lane is emptied from its front, up to the first message that came after request.upTo.
const PURGE_STEP = shardScript(
  ['allow-oom'],
  [DELAYS, ENDINGS],
  String.raw`
local keys, count, removed = shard.keys, math.min(${STEP}, Shard.count_within(shard, 2 ^ 26)), 0

local function is_chosen(enqueued_at) return (tonumber(enqueued_at) or 0) <= request.upTo end

local function remove(message)
  if message and Endings.end_if_void(shard, message) then return end
  if message then Endings.discard(shard, message) end
  removed = removed + 1
end

-- Returns how many of the elements it removed, from the start.
local function remove_chosen(elements)
  for place, element in ipairs(elements) do
    local message = Header.parse(element)
    if not is_chosen(message and message.at or Sightings.time_of(shard, place)) then return place - 1 end
    remove(message)
  end
  return #elements
end

local function from_timers(from, to)
  local offset = tonumber(request.cursor)
  local ids = Delays.ids_between(shard, from, to, offset, count)
  for _, id in ipairs(ids) do
    if is_chosen(Delays.read(shard, id).at) then remove(Delays.remove(shard, id)) else offset = offset + 1 end
  end
  return #ids > 0 and tostring(offset)
end

local removers = {}
function removers.delayed() return from_timers('(' .. shard.now, 'inf') end
function removers.overdue() return from_timers('-inf', shard.now) end

function removers.history()
  removed = Jobs.remove_oldest(shard, call('ZCOUNT', keys.history, '-inf', request.upTo))
  return removed > 0 and '0'
end

function removers.suspects()
  local taken = remove_chosen(call('LRANGE', keys.suspects, 0, count - 1))
  call('LTRIM', keys.suspects, taken, -1)
  return taken == count and '0'
end

function removers.list()
  local elements = Ready.pop(shard, count)
  local taken = remove_chosen(elements)
  for place = taken + 1, #elements do append(Ready.returns(shard), elements[place]) end
  Sightings.advance(shard, #elements)
  return taken == count and '0'
end

function removers.lines()
  local rank = tonumber(request.cursor)
  local members = call('ZRANGE', keys.rotation, rank, rank + 7)
  for _, line in ipairs(Lines.read(shard, Rotation.names_in(members), count)) do
    if removed >= count or (line.first < line.free and Lines.trim(shard, line, remove_chosen) == count) then
      return request.cursor
    end
  end
  return members[1] and tostring(rank + #members)
end

function removers.lanes()
  local next_cursor, texts = unpack(call('HSCAN', keys.lanes, request.cursor, 'COUNT', count))
  for i = 1, #texts, 2 do
    while not texts[i]:find('\31', 1, true) do
      if removed >= count then return request.cursor end
      local message = Lanes.first_waiting(shard, texts[i])
      if not message or not is_chosen(message.at) then break end
      remove(Lanes.shift(shard, texts[i]))
    end
  end
  return next_cursor ~= '0' and next_cursor
end

local cursor = removers[request.part]()
Shard.commit(shard)
if call('EXISTS', keys.list) == 0 then Sightings.clear(shard) end
Ready.wake(shard, wake_channel)
return { removed, cursor }
`,
);

/** Those behind an order key go first, or removing the message that has the key would make the next one ready. */
const PARTS = {
  waiting: ['lanes', 'overdue', 'suspects', 'lines', 'list'],
  delayed: ['delayed'],
  done: ['history'],
};

/** Removes the shard's messages of one state that were enqueued by `upTo`, in steps between which Redis serves others. Returns how many. */
export async function purge(
  link: RedisLink,
  shard: Shard,
  state: keyof typeof PARTS,
  upTo: number,
): Promise<number> {
  // Producers may go on meanwhile, so no part is followed further than the number that there were at the start.
  const most = (await readActivity(link, shard))[state];
  let total = 0;
  for (const part of PARTS[state]) {
    for (let [cursor, fromPart]: [string | null, number] = ['0', 0]; cursor && fromPart <= most;) {
      const step: [number, string | null] = await changeShard(link, shard, PURGE_STEP, {
        part,
        cursor,
        upTo,
      });
      [cursor, fromPart, total] = [step[1], fromPart + step[0], total + step[0]];
    }
  }
  return total;
}
