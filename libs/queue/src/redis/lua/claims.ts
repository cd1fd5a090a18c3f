import { HEADER } from './header.js';
import { luaModule } from './module.js';
import { SHARD } from './shard.js';

/** Long enough for a living consumer to reconnect and renew, and short enough to take over within two seconds. */
export const LEASE_GRACE_MS = 1000;

/**
 * A consumer's claims lie in its `held` hash, two fields for each: the messages, packed, and a letter for each of
 * them. An outcome counts only while the letter is open. That fences off a consumer which outlived its lease, and
 * makes it safe to repeat a settlement whose reply was lost.
 */
export const CLAIMS = luaModule(
  [SHARD, HEADER],
  String.raw`
local Claims = {}

-- A claim has its elements, the crashes of the suspect in it or 0, whether its groups were charged, and its time.
-- Returns it as it is stored.
function Claims.store(shard, held, id, claim)
  local packed = cmsgpack.pack({ claim.elements, claim.suspect_crashes or 0, claim.charged or false, shard.now })
  call('HSET', held, id, string.rep(Code.place.open, #claim.elements), id .. ':messages', packed)
  return packed
end

function Claims.read(held, id)
  local elements, suspect_crashes, charged, at = unpack(cmsgpack.unpack(call('HGET', held, id .. ':messages')))
  return { elements = elements, suspect_crashes = suspect_crashes, charged = charged, at = at or false }
end

function Claims.delete(held, id) call('HDEL', held, id, id .. ':messages') end

-- Oldest first.
function Claims.ids(held)
  local ids = {}
  for _, field in ipairs(call('HKEYS', held)) do append(ids, tonumber(field)) end
  table.sort(ids)
  return ids
end

-- Every message that the consumer has not settled, with its claim, its place there and the place's letter.
-- With containing, claims that lack this text are skipped unread.
function Claims.unsettled(shard, held, containing)
  local found = {}
  for _, id in ipairs(Claims.ids(held)) do
    if not containing or call('HGET', held, id .. ':messages'):find(containing, 1, true) then
      local letters, claim = call('HGET', held, id), Claims.read(held, id)
      for place, element in ipairs(claim.elements) do
        local letter = letters:sub(place, place)
        if letter ~= Code.place.settled then
          local message = Header.parse_or_wrap(element, redis.sha1hex(held .. id) .. place, shard.real_now)
          append(found, { message = message, claim = claim, claim_id = id, place = place, letter = letter })
        end
      end
    end
  end
  return found
end

-- The claims and places of the messages that were canceled while they ran. Nil if there are none.
function Claims.canceled(held)
  local found = {}
  for _, id in ipairs(Claims.ids(held)) do
    for place in call('HGET', held, id):gmatch('()' .. Code.place.canceled) do append(found, { id, place }) end
  end
  return found[1] and found
end

-- The holders' names with their held keys, which come as the script's extra keys in the order of names. If a holder
-- is not among them, this returns nil and all the holders' names.
function Claims.holders(shard, names)
  local keys, holders, current = {}, {}, call('HKEYS', shard.keys.holders)
  for i, name in ipairs(names) do keys[name] = shard.extra_keys[i] end
  for i, name in ipairs(current) do
    if not keys[name] then return nil, current end
    holders[i] = { name = name, held = keys[name] }
  end
  return holders
end

-- The open place of the message with this id, as unsettled gives it, and its holder.
function Claims.find(shard, holders, id)
  for _, holder in ipairs(holders) do
    for _, entry in ipairs(Claims.unsettled(shard, holder.held, id .. '\31')) do
      if entry.message.id == id and entry.letter == Code.place.open then return entry, holder end
    end
  end
end
`,
);

/**
 * A lease is "deadline, server, evidence, doubted since". The evidence is one of:
 * - watched: the holder was subscribed to its presence channel, so its absence from there means that it has died.
 * - leaving: the same, but the holder was shutting down, so its end does not count as a crash of its messages.
 * - unwatched: the holder was not subscribed, so only the deadline tells.
 * - new-server, unconfirmed: the lease dates from another Redis server, or from a hand-off. Neither counts as a crash.
 *
 * The asker is a request with the fields consumer, lease, server and presence.
 */
export const LEASES = luaModule(
  [],
  String.raw`
local Leases = {}

function Leases.format(deadline, server, evidence, doubted_since)
  return table.concat({ deadline, server, evidence, doubted_since or 0 }, ' ')
end

local function is_present(asker, consumer)
  return call('PUBSUB', 'NUMSUB', asker.presence .. consumer)[2] > 0
end

function Leases.renew(shard, asker)
  local evidence = is_present(asker, asker.consumer) and (asker.isLeaving and 'leaving' or 'watched') or 'unwatched'
  call('HSET', shard.keys.holders, asker.consumer, Leases.format(shard.real_now + asker.lease, asker.server, evidence))
end

-- Returns whether the holder is gone, whether that counts against its messages, and whether it may still be running them.
function Leases.judge(shard, asker, holder, lease)
  local deadline, server, evidence, doubted_since = lease:match('^(%d+) (%S*) (%S+) (%d+)$')
  -- A restart or a failover dropped every subscription, and may have outlasted every lease.
  if server ~= asker.server then
    call('HSET', shard.keys.holders, holder, Leases.format(shard.real_now + asker.lease, asker.server, 'new-server'))
    return false
  end
  local has_died = (evidence == 'watched' or evidence == 'leaving') and not is_present(asker, holder)
  local silent = has_died or shard.real_now > tonumber(deadline)
  if silent ~= (doubted_since ~= '0') then
    call('HSET', shard.keys.holders, holder, Leases.format(deadline, server, evidence, silent and shard.real_now))
    return false
  end
  local is_gone = silent and shard.real_now - doubted_since >= ${LEASE_GRACE_MS}
  local is_blamed = evidence == 'watched' or evidence == 'unwatched'
  return is_gone, is_blamed, is_gone and evidence ~= 'unconfirmed' and not has_died
end
`,
);

/**
 * An idle consumer leaves an offer in the meta hash. The next push then claims its messages for that consumer and
 * publishes them to it, which saves a round trip. The lease that comes with them has run out already, so unless the
 * consumer confirms by writing a real one, the others take the messages back after the grace.
 */
export const HAND_OFF = luaModule(
  [SHARD, CLAIMS, LEASES],
  String.raw`
local HandOff = {}

-- Returns whether the elements, which must be text, were handed off.
function HandOff.try(shard, elements, bytes)
  local meta = shard.meta
  local is_stopped = meta.paused or (meta.restUntil or 0) > shard.now
  if not meta.offer or is_stopped or #elements == 0 or shard.length_at_start > 0 or meta.inLines > 0 then return false end
  local offer = cjson.decode(meta.offer)
  if #elements > offer.count or bytes > offer.bytes or meta.owner ~= offer.owner then return false end
  Shard.set(shard, 'offer', nil)
  local lease = Leases.format(shard.real_now + offer.lease, offer.server, 'watched')
  local text = table.concat({ offer.claim, shard.real_now, shard.now, lease, table.concat(elements, '\30') }, '\30')
  if call('PUBLISH', offer.channel, text) == 0 then return false end
  Claims.store(shard, offer.held, offer.claim, { elements = elements })
  call('HSET', shard.keys.holders, offer.consumer, Leases.format(shard.real_now, offer.server, 'unconfirmed'))
  shard.handed_off = true
  return true
end

-- Leaves the consumer's new offer, or withdraws its old one if there is no new.
function HandOff.offer(shard, consumer, offer)
  if offer then Shard.set(shard, 'offer', cjson.encode(offer))
  elseif shard.meta.offer and cjson.decode(shard.meta.offer).consumer == consumer then Shard.set(shard, 'offer', nil) end
end
`,
);
