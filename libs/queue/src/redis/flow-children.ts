import { luaModule } from './lua/module.js';

/**
 * A flow's parent is a delayed message whose extras say `"awaits":"<token>"`. Once a child has finished, the
 * `children` hash has the parent's state under its id, each result under its id and the child's index, and a
 * flag beside that while the child is a dead letter.
 */
export const CHILDREN = luaModule(
  [],
  String.raw`
local Children = {}

-- Where the token and its name stand in the message's rest. Without a token, any will do.
function Children.find_token(message, token)
  local extras = message.rest:match('^[^\n]*')
  if token then return extras:find('"awaits":"' .. token .. '"', 1, true) end
  return extras:find('^.{"awaits":"')
end

function Children.read_state(shard, id)
  local stored = call('HGET', shard.keys.children, id)
  if not stored then return nil end
  local token, count, received, bytes, any_abandoned, dead, missing = cmsgpack.unpack(stored)
  return { token = token, count = count, received = received, bytes = bytes, any_abandoned = any_abandoned,
    dead = dead or 0, missing = missing or 0 }
end

-- Of the received results, the missing ones are the nulls that stand for dead and abandoned children.
function Children.write_state(shard, id, state)
  local packed = cmsgpack.pack(state.token, state.count, state.received, state.bytes, state.any_abandoned, state.dead, state.missing)
  call('HSET', shard.keys.children, id, packed)
end

function Children.result_fields(id, count)
  local fields = {}
  for index = 1, count do fields[index] = id .. '\31' .. (index - 1) end
  return fields
end

local function parent_link(rest)
  local extras = rest:match('^.{[^\n]*')
  return extras and extras:match('^.*"parent":({"queue":.-,"count":%d+,"index":%d+})')
end

-- For a message that ends without having finished. No script reaches its parent's queue, so the link waits for a sweep.
function Children.abandon(shard, rest)
  local link = parent_link(rest)
  if link then call('HSET', shard.keys.abandoned, link, '') end
end

-- The same for a message that becomes a dead letter, or is replayed.
function Children.note_death(shard, rest, is_dead)
  local link = parent_link(rest)
  if link then call('HSET', shard.keys.deaths, link, is_dead and 'dead' or 'replayed') end
end

-- Deletes what is stored for a parent. It does nothing for any other message.
function Children.forget(shard, message)
  local state = Children.find_token(message) and Children.read_state(shard, message.id)
  if not state then return end
  local fields = Children.result_fields(message.id, state.count)
  for index = 1, state.dead > 0 and state.count or 0 do append(fields, fields[index] .. '\31') end
  append(fields, message.id)
  Bulk.write('HDEL', shard.keys.children, fields)
end
`,
);

/** Where a child reports its result. */
export interface ParentLink {
  queue: string;
  id: string;
  /** The order key or group that chose the parent's shard, if its id did not. */
  route?: string;
  token: string;
  count: number;
  index: number;
}

export interface FlowExtras {
  /** The flow's token, while a parent waits. It is the first key, and `results` takes its place afterwards. */
  awaits?: string;
  results?: unknown[];
  /** Comes with `results`: how many children were done and dead when the parent stopped waiting. */
  tally?: [done: number, dead: number];
  /** The ids of a parent's children, by queue. */
  children?: [queue: string, ids: string[]][];
  parent?: ParentLink;
}
