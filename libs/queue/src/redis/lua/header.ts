import { luaModule } from './module.js';

/** Reads and writes the header of a list element. docs/wire-format.md describes the fields. */
export const HEADER = luaModule(
  [],
  String.raw`
local Header = {}

-- Returns the message's fields as text, or nil for an element that is no envelope.
function Header.parse(element)
  local version, id, mark, key, at, due, attempts, crashes, snoozes, rest_at =
    element:match('^\1PB(%w)([^\31]*)\31([^\31]*)\31([^\31]*)\31(%d*)\31([+%d]*)\31(%d*)\31(%d*)\31(%d*)\31()')
  if not version then return nil end
  local priority, group, expires, debounce, body, copy = '', '', '', '', '', ''
  if version == '2' then
    priority, group, expires, debounce, body, copy, rest_at =
      element:match('^(%-?%d*)\31([^\31]*)\31([+%d]*)\31([^\31]*)\31([^\31]*)\31(%d*)\31()', rest_at)
    if not priority then return nil end
  end
  return {
    version = version, id = id, mark = mark, key = key, at = at, due = due, attempts = attempts,
    crashes = crashes, snoozes = snoozes, priority = priority, group = group, expires = expires,
    debounce = debounce, body = body, copy = copy, element = element, rest_at = rest_at,
  }
end

-- The kind, the extras, a line feed and the payload. It is cut out only when needed, since that copies it.
function Header.rest(message)
  message.rest = message.rest or message.element:sub(message.rest_at)
  return message.rest
end

-- Writes changed fields back into the message's element, and returns the element.
function Header.format(message)
  local m = message
  if m.version == '1' and (m.body ~= '' or m.copy ~= '' or m.group ~= '' or m.priority ~= '') then m.version = '2' end
  local fields = { '\1PB' .. m.version .. m.id, m.mark, m.key, m.at, m.due, m.attempts, m.crashes, m.snoozes }
  if m.version == '2' then
    for _, field in ipairs({ m.priority, m.group, m.expires, m.debounce, m.body, m.copy }) do append(fields, field) end
  end
  append(fields, Header.rest(m))
  m.element = table.concat(fields, '\31')
  return m.element
end

-- An envelope around bytes that came without one.
function Header.wrap(payload, id, at, kind)
  return '\1PB1' .. id .. '\31\31\31' .. at .. '\31\31\31\31\31' .. kind .. '\n' .. payload
end

-- Like parse, but an element that is no envelope becomes the payload of one.
function Header.parse_or_wrap(element, id, at)
  return Header.parse(element) or Header.parse(Header.wrap(element, id, at, Code.kind.malformed))
end

-- The payload as far as the element holds it. Of a large one it holds only the start.
function Header.payload(message)
  local rest = Header.rest(message)
  return rest:sub((rest:find('\n', 1, true) or 0) + 1)
end

-- The size of a payload that lies in the bodies hash, or 0.
function Header.body_size(message)
  return tonumber(message.body:match('%d+$')) or 0
end

-- Tells a message from a canceled one with the same id that has not been removed yet.
function Header.identity(message)
  return message.copy == '' and message.id or message.id .. '\30' .. message.copy
end

function Header.is_tracked(message) return message.mark ~= '' and message.mark:sub(1, 1) ~= Code.mark.chosen end

function Header.increment(message, field)
  message[field] = (tonumber(message[field]) or 0) + 1
end
`,
);
