import { EventEmitter } from 'node:events';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { asError, QueueUnavailableError } from '../errors.js';
import { DEFAULT_LEASE_MS } from '../options.js';
import type { Binding } from '../redis/bindings.js';
import { newId } from '../redis/envelope.js';
import { exchangeKeys, privateQueueName, RELAY_QUEUE, SCHEDULE_QUEUE, type Shard } from '../redis/keys.js';
import { Consumer, type Surroundings } from './consumer.js';
import type { Delivery } from './delivery.js';
import type { Engine } from './engine.js';
import { Isolation } from './isolation.js';
import { resolveListenerOptions } from './listener-options.js';
import type { Listener, WorkerEvents } from './listener.js';
import { Lookout } from './lookout.js';

const UPKEEP_EVERY_MS = 1000;
const SET_UP_PAUSE_MS = 200;

/** All the consuming of one process: its listeners, and the transport's own relay and schedules. */
export class Worker extends EventEmitter<WorkerEvents> {
  private readonly surroundings: Surroundings;
  private readonly consumers: Consumer[] = [];
  private readonly lookout: Lookout;
  private readonly bindings = new Map<string, Binding[]>();
  private readonly stopping = new AbortController();
  private background?: Promise<void>;

  constructor(
    private readonly engine: Engine,
    lease = DEFAULT_LEASE_MS,
  ) {
    super();
    if (!(lease >= 100 && lease <= 2 ** 31)) throw new RangeError('The lease must be at least 100 ms');
    this.surroundings = {
      link: engine.link,
      holder: {
        consumer: `${hostname()}-${process.pid}-${newId()}`.replace(/[^\w.-]/g, '_'),
        lease: Math.ceil(lease),
      },
      isolation: new Isolation(this.consumers),
      events: this,
      maxMessageBytes: engine.producer.maxMessageBytes,
    };
    this.lookout = new Lookout(this.consumers, this.surroundings);
    // Wake-ups that were published while the link was not subscribed are gone.
    engine.link.on('mended', () => this.consumers.forEach((each) => each.wake()));
  }

  get isConsuming(): boolean {
    const running = this.consumers.length > 0 && !this.stopping.signal.aborted;
    return (
      running && this.engine.link.status === 'connected' && this.consumers.every(({ failure }) => !failure)
    );
  }

  /** Throws when the set-up is wrong. When Redis is merely away it returns, and starts consuming later. */
  async start(userListeners: Listener[]): Promise<void> {
    const listeners = [
      ...userListeners,
      ownListener(RELAY_QUEUE, (delivery) => this.engine.broadcaster.relay(delivery)),
      ownListener(SCHEDULE_QUEUE, (delivery) => this.engine.scheduler.fire(delivery)),
    ];
    const first = this.setUp(listeners).catch((error) => {
      if (!(error instanceof QueueUnavailableError)) throw error;
    });
    this.background = first.then(
      () => this.keepUp(listeners),
      () => undefined,
    );
    await first;
  }

  async stop(drainTimeout: number): Promise<void> {
    this.stopping.abort();
    this.lookout.stop();
    await Promise.all([this.background, ...this.consumers.map((consumer) => consumer.drain(drainTimeout))]);
    const { consumer } = this.surroundings.holder;
    // If this fails, the others remove the private queues when they see that their owner is gone.
    await Promise.allSettled(
      [...this.bindings]
        .filter(([, bindings]) => bindings.some(({ owner }) => owner))
        .map(([exchange, bindings]) => this.engine.subscriptions.removeOwner(exchange, bindings, consumer)),
    );
  }

  private async setUp(listeners: Listener[]): Promise<void> {
    const { link, subscriptions } = this.engine;
    const { holder } = this.surroundings;
    await link.connect();
    const queues = await Promise.all(
      listeners.map(async (listener) => {
        const { name, settings } = listener;
        const owner = settings.private ? holder.consumer : undefined;
        const binding: Binding = {
          queue: owner ? privateQueueName(name, owner) : name,
          topics: settings.topics,
          owner,
        };
        const shards = await subscriptions.shardsOf(binding);
        if (settings.rateLimit && shards.length > 1)
          throw new TypeError(`The sharded queue "${name}" cannot have a rateLimit`);
        return { listener, binding, shards };
      }),
    );

    // Presence comes before the first lease, or the lease would be taken as unwatched.
    const attend = (shard: Shard): void =>
      link.subscribe(shard.list, link.channel(shard.presenceChannel(holder.consumer)));
    const consumers: Consumer[] = [];
    this.bindings.clear();
    for (const { listener, binding, shards } of queues) {
      const { exchange } = listener.settings;
      if (exchange) this.bindings.set(exchange, [...(this.bindings.get(exchange) ?? []), binding]);
      if (exchange && binding.owner) attend(exchangeKeys(exchange).shard);
      for (const shard of shards) {
        const consumer = new Consumer(listener, shard, this.surroundings);
        consumers.push(consumer);
        attend(shard);
        link.subscribe(shard.list, link.channel(shard.wakeChannel), () => consumer.wake());
      }
    }
    await link.connect();
    await Promise.all(
      [...this.bindings].flatMap(([exchange, bindings]) =>
        bindings.map((binding) => subscriptions.bind(exchange, binding, binding.owner ? holder : undefined)),
      ),
    );
    if (this.stopping.signal.aborted) return;
    this.consumers.push(...consumers);
    this.lookout.start();
    await Promise.all(consumers.map((consumer) => consumer.start()));
  }

  private async keepUp(listeners: Listener[]): Promise<void> {
    const { registry, subscriptions } = this.engine;
    const { holder } = this.surroundings;
    const { signal } = this.stopping;
    let lastTrouble: string | undefined;
    for (;;) {
      const isSetUp = this.consumers.length > 0;
      const pause = isSetUp ? Math.min(UPKEEP_EVERY_MS, holder.lease / 3) : SET_UP_PAUSE_MS;
      await sleep(pause, undefined, { signal }).catch(() => undefined);
      if (signal.aborted) return;
      try {
        if (!isSetUp) await this.setUp(listeners);
        await Promise.all([
          registry.restore(),
          ...[...this.bindings].map(([exchange, bindings]) => subscriptions.keep(exchange, bindings, holder)),
        ]);
      } catch (thrown) {
        const error = asError(thrown);
        if (!(error instanceof QueueUnavailableError) && error.message !== lastTrouble)
          this.emit('trouble', error);
        lastTrouble = error.message;
      }
    }
  }
}

// These messages are never given up on. An outage returns them as they are, so a schedule keeps its due time.
function ownListener(name: string, handle: (delivery: Delivery) => Promise<void>): Listener {
  return {
    name,
    settings: resolveListenerOptions(name, { attempts: Infinity, maxCrashes: 1_000_000, dedupeWindow: 0 }),
    handle: ({ deliveries }) => handle(deliveries[0]),
  };
}
