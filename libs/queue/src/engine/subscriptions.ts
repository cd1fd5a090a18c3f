import { NotBoundError } from '../errors.js';
import { DEFAULT_LEASE_MS } from '../options.js';
import {
  type Binding,
  deleteShard,
  editBindings,
  noteBinding,
  notedExchanges,
  readBindings,
  registeredExchanges,
  registerExchange,
} from '../redis/bindings.js';
import { exchangeKeys, keyOf, Shard } from '../redis/keys.js';
import { findGoneHolders, type Holder } from '../redis/leases.js';
import type { RedisLink } from '../redis/link.js';
import { MemoryGauge, SUBSCRIPTION_SHARE } from '../redis/memory.js';
import type { Registry } from '../redis/registry.js';
import { readSize } from '../redis/stats.js';
import { readQueueStats } from './queue-stats.js';
import { checkTopicPatterns } from './topics.js';

export interface Unbound {
  /** Whether the queue and its messages were deleted. */
  deleted: boolean;
  /** How many messages, of any state, went with it. */
  deletedMessages: number;
  /** The other exchanges that feed the queue. */
  stillBoundTo: string[];
}

/** Binds queues to exchanges, and removes the private ones whose owners are gone. */
export class Subscriptions {
  constructor(
    private readonly link: RedisLink,
    private readonly registry: Registry,
  ) {}

  // A named queue gets its note before its binding, or a crash in between would leave a binding that delivers nothing.
  // A private queue gets its binding first, because that is how others find and delete it after its owner's crash.
  async bind(exchange: string, binding: Binding, owner?: Holder): Promise<void> {
    checkTopicPatterns(binding.topics);
    const shards = await this.shardsOf(binding);
    await registerExchange(this.link, exchange);
    if (owner) await editBindings(this.link, exchange, { add: binding, owner });
    await Promise.all(
      shards.map((shard) => noteBinding(this.link, shard, exchange, binding.plain ? 'plain' : 'queue')),
    );
    if (!owner) await editBindings(this.link, exchange, { add: binding });
  }

  /** With `purge` the queue is deleted too, unless another exchange still feeds it. */
  async unbind(exchange: string, queue: string, purge: boolean): Promise<Unbound> {
    const shards = await this.registry.find(queue);
    const [noted, bindings] = await Promise.all([
      notedExchanges(this.link, shards[0]),
      readBindings(this.link, exchange),
    ]);
    if (purge && !noted.includes(exchange) && !bindings.some((binding) => binding.queue === queue)) {
      throw new NotBoundError(exchange, queue);
    }
    const stillBoundTo = noted.filter((each) => each !== exchange).sort();
    const deleted = purge && stillBoundTo.length === 0;
    await editBindings(this.link, exchange, { remove: queue });
    const last = deleted && (await readQueueStats(this.link, queue, shards));
    const deletedMessages = last ? last.waiting + last.delayed + last.active + last.dead : 0;
    await Promise.all(
      shards.map((shard) =>
        deleted ? deleteShard(this.link, shard) : noteBinding(this.link, shard, exchange),
      ),
    );
    if (deleted) await this.registry.forget(queue);
    return { deleted, deletedMessages, stillBoundTo };
  }

  /** Every exchange that has had a subscription. The queues' own notes name those that an earlier release bound. */
  async exchanges(): Promise<string[]> {
    const noted = (await this.registry.names()).map((queue) =>
      notedExchanges(this.link, new Shard(keyOf(this.link, queue))),
    );
    return [...new Set((await Promise.all([registeredExchanges(this.link), ...noted])).flat())].sort();
  }

  /** Whether a subscription is past its share: Redis is short of memory, and the subscription holds more than a little. */
  async isFull(shards: Shard[]): Promise<boolean> {
    const areFull = shards.map(async (shard) => {
      const memory = await MemoryGauge.forKey(this.link, shard.list);
      return memory.isShort && (await readSize(this.link, shard)) > memory.limit * SUBSCRIPTION_SHARE;
    });
    return (await Promise.all(areFull)).includes(true);
  }

  /** A server calls this every second for its own subscriptions. It renews the private ones and restores what Redis lost. */
  async keep(exchange: string, own: Binding[], holder: Holder): Promise<void> {
    if (own.some(({ owner }) => owner)) await editBindings(this.link, exchange, { owner: holder });
    const stored = await readBindings(this.link, exchange);
    await Promise.all(
      own.map(async (binding) => {
        const shards = await this.shardsOf(binding);
        const notes = await Promise.all(shards.map((shard) => notedExchanges(this.link, shard)));
        if (
          notes.every((noted) => noted.includes(exchange)) &&
          stored.some(({ queue }) => queue === binding.queue)
        )
          return;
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
    for (const gone of await findGoneHolders(this.link, exchangeKeys(this.link, exchange).shard, asker)) {
      await this.removeOwner(exchange, stored, gone);
    }
  }

  async removeOwner(exchange: string, bindings: Binding[], consumer: string): Promise<void> {
    for (const { queue } of bindings.filter(({ owner }) => owner === consumer)) {
      await deleteShard(this.link, new Shard(keyOf(this.link, queue)));
      await editBindings(this.link, exchange, { remove: queue });
    }
    await editBindings(this.link, exchange, { removeOwner: consumer });
  }

  async shardsOf({ queue, owner }: Pick<Binding, 'queue' | 'owner'>): Promise<Shard[]> {
    return owner ? [new Shard(keyOf(this.link, queue))] : this.registry.register(queue);
  }
}
