import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { DELAYS } from './lua/delays.js';
import { ENDINGS } from './lua/endings.js';
import { type MessageSummary, type RawSummary, readSummary, SUMMARY } from './lua/summary.js';
import { holdersScript, runWithHolders } from './shard-script.js';

/** Where the messages of each state lie, in about the order in which they will run. */
export const SECTIONS = {
  waiting: ['urgentLines', 'suspects', 'list', 'otherLines', 'overdue', 'lanes'],
  delayed: ['delayed'],
  active: ['held'],
  done: ['history'],
} as const;

export type Section = (typeof SECTIONS)[keyof typeof SECTIONS][number];

/** A place within a section: a run of lines or a scan's cursor, and an offset from there. */
export type Position = [outer: string, offset: number];

// Each reader returns its elements, and the position after them unless the section ends there.
const PAGE = holdersScript(
  ['no-writes'],
  [DELAYS, ENDINGS, SUMMARY],
  String.raw`
local keys, outer, offset = shard.keys, request.position[1], request.position[2]
local count = math.min(request.limit, Shard.count_within(shard, 2 ^ 26))

local function by_offset(elements) return elements, #elements == count and { outer, offset + count } end

local function from_list(key, newest_left)
  if not newest_left then return by_offset(call('LRANGE', key, offset, offset + count - 1)) end
  local elements, reversed = call('LRANGE', key, -offset - count, -offset - 1), {}
  for i = #elements, 1, -1 do append(reversed, elements[i]) end
  return by_offset(reversed)
end

local function from_timers(from, to)
  local elements = Bulk.read(keys.delayed, Delays.ids_between(shard, from, to, offset, count))
  for i, stored in ipairs(elements) do elements[i] = Shard.split_ticket(stored) end
  return by_offset(elements)
end

local function from_lines(from, to)
  local fields, members = {}, call('ZRANGE', keys.rotation, from, to, 'BYSCORE', 'LIMIT', outer, count + 1)
  for i, member in ipairs(members) do
    local before, start = 0, i == 1 and offset or 0
    for _, line in ipairs(Lines.read(shard, Rotation.names_in({ member }))) do
      for place = line.first + math.max(0, start - before), line.free - 1 do
        if #fields == count then return Bulk.read(keys.lines, fields), { tostring(outer + i - 1), before + place - line.first } end
        append(fields, Lines.field(line.name, place))
      end
      before = before + line.free - line.first
    end
  end
  return Bulk.read(keys.lines, fields), #members > count and { tostring(outer + #members), 0 }
end

local function from_lanes()
  local next_cursor, texts = unpack(call('HSCAN', keys.lanes, outer, 'COUNT', 100))
  local elements = {}
  for i = 2 * offset + 2, #texts, 2 do
    if #elements == count then return elements, { outer, i / 2 - 1 } end
    if Header.parse(texts[i]) then append(elements, texts[i]) end
  end
  return elements, next_cursor ~= '0' and { next_cursor, 0 }
end

local function from_claims()
  local elements = {}
  table.sort(holders, function(a, b) return a.name < b.name end)
  for _, holder in ipairs(holders) do
    for _, entry in ipairs(Claims.unsettled(shard, holder.held)) do append(elements, entry.message.element) end
  end
  return by_offset({ unpack(elements, offset + 1, math.min(#elements, offset + count)) })
end

local finished_times = {}

local function from_history()
  local elements = {}
  for i, record in ipairs(Jobs.read_records(shard, call('ZRANGE', keys.history, offset, offset + count - 1, 'REV'))) do
    local job = Jobs.unpack_record(record)
    elements[i], finished_times[i] = job.element, job.finished_at
  end
  return by_offset(elements)
end

local read, first, second = unpack(({
  urgentLines = { from_lines, '-inf', '(0' }, otherLines = { from_lines, 0, 'inf' },
  suspects = { from_list, keys.suspects }, list = { from_list, keys.list, shard.meta.newestLeft },
  overdue = { from_timers, '-inf', shard.now }, delayed = { from_timers, '(' .. shard.now, 'inf' },
  lanes = { from_lanes }, held = { from_claims }, history = { from_history },
})[request.section])
local elements, next_position = read(first, second)

local summaries = {}
for i, element in ipairs(elements) do
  local message = Header.parse(element) or Header.parse(Header.wrap(element, '', Sightings.time_of(shard, offset + i), Code.kind.plain))
  if finished_times[i] then append(summaries, Summary.of(shard, message, false, finished_times[i]))
  elseif not Endings.is_canceled(shard, message) then
    local failed = message.attempts ~= '' and Details.get(shard, Code.detail.failure, message.id)
    append(summaries, Summary.of(shard, message, failed and (select(2, cmsgpack.unpack(failed)))))
  end
end
return { summaries, next_position }
`,
);

/** It may give fewer than `limit` and still name a next position. */
export async function readSection(
  link: RedisLink,
  shard: Shard,
  request: { section: Section; position: Position; limit: number },
): Promise<{ messages: MessageSummary[]; next: Position | null }> {
  const [raw, next] = await runWithHolders<[RawSummary[], Position | null]>(link, shard, PAGE, request);
  return { messages: raw.map(readSummary), next: next ?? null };
}
