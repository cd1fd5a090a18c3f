import { LARGE_MESSAGE_BYTES, MAX_DELAY_MS, MAX_LABEL_LENGTH, PREVIEW_BYTES } from '../../options.js';
import { DELAYS } from './delays.js';
import { ENDINGS } from './endings.js';
import { HEADER } from './header.js';
import { IDS } from './ids.js';
import { luaModule } from './module.js';
import { SHARD } from './shard.js';

/** Turns what another client pushed into a message: a plain element, or one that starts with a line of options. */
export const ADOPT = luaModule(
  [SHARD, HEADER, DELAYS, IDS, ENDINGS],
  String.raw`
local Adopt = {}

local function is_span(value, most) return type(value) == 'number' and value >= 0 and value <= most end

local function as_label(value)
  if is_span(value, 1e14 - 1) and value % 1 == 0 then return ('%.0f'):format(value) end
  return type(value) == 'string' and value ~= '' and #value <= ${MAX_LABEL_LENGTH} and not value:find('%c') and value
end

local function as_headers(value)
  if type(value) ~= 'table' then return false end
  for name, text in pairs(value) do
    if type(name) ~= 'string' or type(text) ~= 'string' then return false end
  end
  return value
end

-- Each returns the option's value as it is used, or false.
local READERS = {
  id = as_label, group = as_label, headers = as_headers,
  delay = function(value) return is_span(value, ${MAX_DELAY_MS}) and value end,
  dueAt = function(value, now) return is_span(value, now + ${MAX_DELAY_MS}) and value end,
  priority = function(value) return type(value) == 'number' and value % 1 == 0 and math.abs(value) < 2 ^ 31 and value end,
}

-- Returns the options and the payload, or nil if the options are not valid.
function Adopt.read_options(element, now)
  local line_end = element:sub(1, 4096):find('\n', 1, true)
  if not line_end then return nil end
  local is_json, given = pcall(cjson.decode, element:sub(4, line_end - 1))
  if not is_json or type(given) ~= 'table' then return nil end
  local options = {}
  for name, value in pairs(given) do
    if value ~= cjson.null then
      options[name] = READERS[name] and READERS[name](value, now)
      if not options[name] then return nil end
    end
  end
  if options.delay and options.dueAt then return nil end
  return options, element:sub(line_end + 1)
end

-- A large payload moves to the bodies hash, so that no script has to copy it again.
local function wrap(shard, payload, id, at, kind)
  if #payload <= ${LARGE_MESSAGE_BYTES} then return Header.wrap(payload, id, at, kind) end
  local message = Header.parse(Header.wrap(payload:sub(1, ${PREVIEW_BYTES}), id, at, kind))
  message.body = id .. ' ' .. #payload
  call('HSET', shard.keys.bodies, message.body, payload)
  Shard.note_size(shard, #payload)
  if not shard.meta.inspect then Shard.set(shard, 'inspect', 1) end
  return Header.format(message)
end

-- The list is empty while a replica is missing. So that replica cannot have any element that is pushed from now on.
function Adopt.note_empty_list(shard, absence)
  if absence ~= call('HGET', shard.keys.meta, 'emptyDuring') then Shard.set(shard, 'emptyDuring', absence) end
end

local function plain_kind(shard, headers)
  if shard.empty_during == nil then shard.empty_during = call('HGET', shard.keys.meta, 'emptyDuring') end
  local absence = shard.empty_during or nil
  return Code.kind.plain .. ((absence or headers) and cjson.encode({ absence = absence, headers = headers }) or '')
end

-- Returns the element to run now, if there is one, whether the queue has gained a message, and whether it joined a line.
function Adopt.element(shard, element, id, seen_at)
  if element:sub(1, 3) ~= '\1PB' then return wrap(shard, element, id, seen_at, plain_kind(shard)), true end
  local options, payload = Adopt.read_options(element, shard.now)
  if not options then return wrap(shard, element, id, seen_at, Code.kind.malformed), true end
  if options.id and call('HEXISTS', shard.keys.ids, options.id) == 1 then return nil, false end

  local message = Header.parse(wrap(shard, payload, id, seen_at, plain_kind(shard, options.headers)))
  message.group, message.priority = options.group or '', (options.priority or 0) ~= 0 and ('%d'):format(options.priority) or ''
  if options.id then
    message.id, message.mark = options.id, Code.mark.chosen
    Ids.mark(shard, message, Code.marker.waiting)
    Endings.number_copy(shard, message)
  end
  local due = options.dueAt or Delays.due_after(shard, options.delay or 0) - (shard.real_now - seen_at)
  if due > shard.now then
    Delays.schedule(shard, message, math.ceil(due))
    return nil, true
  end
  Header.format(message)
  if not Lines.name_for(message) then return message.element, true end
  Ready.add(shard, message)
  return nil, true, true
end
`,
);
