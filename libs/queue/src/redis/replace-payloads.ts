import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { HEADER } from './lua/header.js';
import { changeShard, shardScript } from './shard-script.js';

export interface Replacement {
  /** The text that a payload begins with, which should tell it from all others. */
  startsWith: string;
  /** What JSON can hold. */
  data: unknown;
}

/** The keys that hold payloads, in the order in which messages move through them. */
const PARTS = ['delayed', 'lanes', 'lines', 'list', 'suspects', 'letters', 'bodies', 'details'];

// One step through one key. It returns how many payloads it changed, and where to go on, which is '0' at the end.
const REPLACE = shardScript(
  ['allow-oom'],
  [HEADER],
  String.raw`
local part, key = request.part, shard.keys[request.part]
local count = math.min(1000, Shard.count_within(shard, 2 ^ 24))

local function in_payload(payload)
  for _, replacement in ipairs(request.replacements) do
    local start, text = replacement[1], replacement[2]
    if payload:sub(1, #start) == start then return payload ~= text and text end
  end
end

local function in_element(element)
  local message = Header.parse(element)
  if not message then return in_payload(element) end
  local payload = Header.payload(message)
  local text = in_payload(payload)
  return text and element:sub(1, #element - #payload) .. text
end

local function in_value(value, field)
  if not value:find(request.common_start, 1, true) then return nil end
  if part == 'bodies' then return in_payload(value) end
  if part == 'delayed' then
    local element, ticket = Shard.split_ticket(value)
    element = in_element(element)
    return element and ticket .. element
  end
  if part == 'details' then
    if field:sub(1, 1) == Code.detail.copy then return in_element(value) end
    local job = field:sub(1, 1) == Code.detail.job and { cmsgpack.unpack(value) }
    if job then job[1] = in_element(job[1]) end
    return job and job[1] and cmsgpack.pack(unpack(job))
  end
  if part == 'letters' then
    local letter = { cmsgpack.unpack(value) }
    letter[4] = in_element(letter[4])
    return letter[4] and cmsgpack.pack(unpack(letter))
  end
  return in_element(value)
end

local changed = 0
local function write(command, place, value)
  if not value then return end
  call(command, key, place, value)
  -- A copy's message has been counted where it waits.
  if part ~= 'details' or place:sub(1, 1) ~= Code.detail.copy then changed = changed + 1 end
end

if part ~= 'list' and part ~= 'suspects' then
  local cursor, fields = unpack(call('HSCAN', key, request.position, 'COUNT', count))
  for i = 1, #fields, 2 do write('HSET', fields[i], in_value(fields[i + 1], fields[i])) end
  return { changed, cursor }
end

-- A list is read from its new end, so that taking messages from the other end makes it skip none.
local offset, from_left = tonumber(request.position), part == 'list' and shard.meta.newestLeft
local elements = from_left and call('LRANGE', key, offset, offset + count - 1) or call('LRANGE', key, -offset - count, -offset - 1)
local first = from_left and offset or -offset - #elements
for i, element in ipairs(elements) do write('LSET', first + i - 1, in_value(element)) end
return { changed, tostring(#elements < count and 0 or offset + count) }
`,
);

/** Replaces payloads where they lie. Their messages keep their ids and places. Resolves to how many changed. */
export async function replacePayloads(link: RedisLink, shard: Shard, list: Replacement[]): Promise<number> {
  if (list.length === 0) return 0;
  const replacements = list.map(({ startsWith, data }) => [startsWith, JSON.stringify(data)]);
  let common_start = list[0].startsWith;
  while (!list.every(({ startsWith }) => startsWith.startsWith(common_start)))
    common_start = common_start.slice(0, -1);

  let total = 0;
  for (const part of PARTS) {
    let position = '0';
    do {
      const request = { part, position, replacements, common_start };
      const [changed, next] = await changeShard<[number, string]>(link, shard, REPLACE, request);
      total += changed;
      position = next;
    } while (position !== '0');
  }
  return total;
}
