import { DEFAULT_LEASE_MS } from '../options.js';
import {
  type Binding,
  deleteShard,
  editBindings,
  hasInlet,
  readBindings,
  setInlet,
} from '../redis/bindings.js';
import { exchangeKeys, Shard } from '../redis/keys.js';
import { findGoneHolders, type Holder } from '../redis/leases.js';
import type { RedisLink } from '../redis/link.js';
import type { Registry } from '../redis/registry.js';
import { checkTopicPatterns } from './topics.js';

/** Binds queues to exchanges, and removes the private ones whose owners are gone. */
export class Subscriptions {
  constructor(
    private readonly link: RedisLink,
    private readonly registry: Registry,
  ) {}

  // The steps are ordered so that a crash between them leaves neither a binding that delivers nothing
  // nor a private queue that nobody knows of.
  async bind(exchange: string, binding: Binding, owner?: Holder): Promise<void> {
    checkTopicPatterns(binding.topics);
    const shards = await this.shardsOf(binding);
    if (owner) await editBindings(this.link, exchange, { add: binding, owner });
    await Promise.all(
      shards.map((shard) => setInlet(this.link, shard, exchange, binding.plain ? 'plain' : 'queue')),
    );
    if (!owner) await editBindings(this.link, exchange, { add: binding });
  }

  async unbind(exchange: string, queue: string, purge: boolean): Promise<void> {
    const shards = await this.registry.find(queue);
    await editBindings(this.link, exchange, { remove: queue });
    await Promise.all(
      shards.map((shard) => (purge ? deleteShard(this.link, shard) : setInlet(this.link, shard, exchange))),
    );
    if (purge) await this.registry.forget(queue);
  }

  /** Run every second for a server's own subscriptions: renews the private ones and restores what Redis lost. */
  async keep(exchange: string, own: Binding[], holder: Holder): Promise<void> {
    if (own.some(({ owner }) => owner)) await editBindings(this.link, exchange, { owner: holder });
    const stored = await readBindings(this.link, exchange);
    await Promise.all(
      own.map(async (binding) => {
        const shards = await this.shardsOf(binding);
        const inlets = await Promise.all(shards.map((shard) => hasInlet(this.link, shard, exchange)));
        if (inlets.every(Boolean) && stored.some(({ queue }) => queue === binding.queue)) return;
        await this.bind(exchange, binding, binding.owner ? holder : undefined);
      }),
    );
    await this.sweep(exchange, stored, holder);
  }

  async sweep(
    exchange: string,
    stored: Binding[],
    asker: Holder = { consumer: '', lease: DEFAULT_LEASE_MS },
  ): Promise<void> {
    if (!stored.some(({ owner }) => owner && owner !== asker.consumer)) return;
    for (const gone of await findGoneHolders(this.link, exchangeKeys(exchange).shard, asker)) {
      await this.removeOwner(exchange, stored, gone);
    }
  }

  async removeOwner(exchange: string, bindings: Binding[], consumer: string): Promise<void> {
    for (const { queue } of bindings.filter(({ owner }) => owner === consumer)) {
      await deleteShard(this.link, new Shard(queue));
      await editBindings(this.link, exchange, { remove: queue });
    }
    await editBindings(this.link, exchange, { removeOwner: consumer });
  }

  async shardsOf({ queue, owner }: Pick<Binding, 'queue' | 'owner'>): Promise<Shard[]> {
    return owner ? [new Shard(queue)] : this.registry.register(queue);
  }
}
