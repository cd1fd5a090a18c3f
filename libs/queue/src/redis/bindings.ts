import { exchangeKeys, type Shard } from './keys.js';
import { type Holder, leaseRequest, LEASES } from './leases.js';
import type { RedisLink } from './link.js';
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
  const { bindings } = exchangeKeys(exchange);
  const texts = await link.run(bindings, (primary) => primary.send<string[]>('hvals', [bindings]));
  return texts.map((text) => JSON.parse(text) as Binding);
}

// The queue has its own note of the binding, so that a push which raced with its removal leaves no keys behind.
const SET_INLET = shardScript(
  ['allow-oom'],
  String.raw`
if request.kind then call('HSET', meta, 'bound:' .. request.exchange, request.kind)
else call('HDEL', meta, 'bound:' .. request.exchange) end
`,
);

export function setInlet(
  link: RedisLink,
  shard: Shard,
  exchange: string,
  kind?: 'queue' | 'plain',
): Promise<void> {
  return changeShard(link, shard, SET_INLET, { exchange, kind });
}

export async function hasInlet(link: RedisLink, shard: Shard, exchange: string): Promise<boolean> {
  const args = [shard.key('meta'), `bound:${exchange}`];
  return (await link.run(shard.list, (primary) => primary.send('hexists', args))) === 1;
}

const EDIT_BINDINGS = shardScript(
  ['allow-oom'],
  String.raw`${LEASES}
local bindings = KEYS[#KEYS]
if request.consumer then renew_lease(request.consumer) end
if request.add then call('HSET', bindings, request.add, request.binding) end
if request.remove then call('HDEL', bindings, request.remove) end
if request.removeOwner then call('HDEL', holders, request.removeOwner) end
`,
);

/** With an `owner`, this also renews the lease that keeps its private subscriptions alive. */
export function editBindings(
  link: RedisLink,
  exchange: string,
  { add, owner, ...removals }: { add?: Binding; owner?: Holder; remove?: string; removeOwner?: string },
): Promise<void> {
  const { shard, bindings } = exchangeKeys(exchange);
  return link.run(bindings, async (primary, deadline) => {
    const lease = owner && leaseRequest(link, shard, primary.runId, owner);
    const request = { ...lease, ...removals, add: add?.queue, binding: JSON.stringify(add) };
    await primary.evaluate(EDIT_BINDINGS, [...shard.keys, bindings], shardArguments(link, shard, request));
    if (add) await primary.replicate(deadline);
  });
}

export async function deleteShard(link: RedisLink, shard: Shard): Promise<void> {
  await link.run(shard.list, async (primary) => {
    const holders = await primary.send<string[]>('hkeys', [shard.key('holders')]);
    await primary.send('unlink', [...shard.keys, ...holders.map((consumer) => shard.heldBy(consumer))]);
  });
}
