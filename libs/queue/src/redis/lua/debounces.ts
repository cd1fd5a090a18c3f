import { HEADER } from './header.js';
import { luaModule } from './module.js';

/**
 * For each debounce key, the message that a later one replaces, from its push until it is claimed. The `debounces`
 * hash has its id under the key, and beside that its copy number, when its `maxWait` ends, and its digest.
 */
export const DEBOUNCES = luaModule(
  [HEADER],
  String.raw`
local Debounces = {}

-- Tells a repeated push from a new update under the same id. It is false unless the producer chose the id.
function Debounces.digest(message)
  return message.mark ~= '' and message.mark ~= Code.mark.tracked and redis.sha1hex(Header.payload(message))
end

function Debounces.open(shard, message, deadline)
  local key = message.debounce
  call('HSET', shard.keys.debounces, key, message.id, key .. '\31', cmsgpack.pack(message.copy, deadline or false, Debounces.digest(message)))
end

-- The copy is nil for a message from release 0.2, which can be replaced only while it is delayed.
function Debounces.read(shard, key)
  local id, packed = unpack(call('HMGET', shard.keys.debounces, key, key .. '\31'))
  if not id then return nil end
  local copy, deadline, digest
  if packed then copy, deadline, digest = cmsgpack.unpack(packed) end
  return { id = id, copy = copy, deadline = deadline, digest = digest }
end

function Debounces.close(shard, message)
  local pending = message.debounce ~= '' and Debounces.read(shard, message.debounce)
  if pending and pending.id == message.id and (pending.copy or message.copy) == message.copy then
    call('HDEL', shard.keys.debounces, message.debounce, message.debounce .. '\31')
  end
end
`,
);
