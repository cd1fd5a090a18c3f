import { exchangeKeys, EXCHANGES_KEY, keyOf, type Shard } from './keys.js';
import { type Holder, leaseRequest } from './leases.js';
import type { RedisLink } from './link.js';
import { LEASES } from './lua/claims.js';
import { script } from './script.js';
import { changeShard, shardArguments, shardScript } from './shard-script.js';

export interface Binding {
  queue: string;
  topics: string[];
  /** The list gets bare payloads, for a worker that knows nothing of envelopes. */
  plain?: boolean;
  /** The consumer whose private subscription this is. */
  owner?: string;
}

export async function readBindings(link: RedisLink, exchange: string): Promise<Binding[]> {
  const { bindings } = exchangeKeys(link, exchange);
  const texts = await link.run(bindings, (primary) => primary.send<string[]>('hvals', [bindings]));
  return texts.map((text) => JSON.parse(text) as Binding);
}

// The queue has its own note of the binding, so that a push which raced with its removal leaves no keys behind.
const NOTE_BINDING = shardScript(
  ['allow-oom'],
  [],
  `Shard.set(shard, 'bound:' .. request.exchange, request.kind)`,
);

/** Without a kind, the note is removed. */
export function noteBinding(
  link: RedisLink,
  shard: Shard,
  exchange: string,
  kind?: 'queue' | 'plain',
): Promise<void> {
  return changeShard(link, shard, NOTE_BINDING, { exchange, kind });
}

/** The exchanges that may deliver to the shard, by its own notes. */
export async function notedExchanges(link: RedisLink, shard: Shard): Promise<string[]> {
  const fields = await link.run(shard.list, (primary) =>
    primary.send<string[]>('hkeys', [shard.key('meta')]),
  );
  return fields.filter((field) => field.startsWith('bound:')).map((field) => field.slice('bound:'.length));
}

const EDIT_BINDINGS = shardScript(
  ['allow-oom'],
  [LEASES],
  String.raw`
local bindings = shard.extra_keys[1]
if request.consumer then Leases.renew(shard, request) end
if request.add then call('HSET', bindings, request.add, request.binding) end
if request.remove then call('HDEL', bindings, request.remove) end
if request.removeOwner then call('HDEL', shard.keys.holders, request.removeOwner) end
`,
);

/** With an `owner`, this also renews the lease that keeps its private subscriptions alive. */
export function editBindings(
  link: RedisLink,
  exchange: string,
  { add, owner, ...removals }: { add?: Binding; owner?: Holder; remove?: string; removeOwner?: string },
): Promise<void> {
  const { shard, bindings } = exchangeKeys(link, exchange);
  return link.run(bindings, async (primary, deadline) => {
    const lease = owner && leaseRequest(link, shard, primary.runId, owner);
    const request = { ...lease, ...removals, add: add?.queue, binding: JSON.stringify(add) };
    await primary.evaluate(EDIT_BINDINGS, [...shard.keys, bindings], shardArguments(link, shard, request));
    if (add) await primary.replicate(deadline);
  });
}

const ADD_EXCHANGE = script(['allow-oom'], `redis.call('SADD', KEYS[1], ARGV[1])`);

export function registerExchange(link: RedisLink, exchange: string): Promise<void> {
  const key = keyOf(link, EXCHANGES_KEY);
  return link.run(key, (primary) => primary.evaluate(ADD_EXCHANGE, [key], [exchange]));
}

export function registeredExchanges(link: RedisLink): Promise<string[]> {
  const key = keyOf(link, EXCHANGES_KEY);
  return link.run(key, (primary) => primary.send('smembers', [key]));
}

export async function deleteShard(link: RedisLink, shard: Shard): Promise<void> {
  await link.run(shard.list, async (primary) => {
    const holders = await primary.send<string[]>('hkeys', [shard.key('holders')]);
    await primary.send('unlink', [...shard.keys, ...holders.map((consumer) => shard.heldBy(consumer))]);
  });
}
