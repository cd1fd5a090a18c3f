import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { asError, QueueUnavailableError } from '../errors.js';
import { DEFAULT_LEASE_MS } from '../options.js';
import type { Binding } from '../redis/bindings.js';
import { newId } from '../redis/message-id.js';
import { exchangeKeys, privateQueueName, RELAY_QUEUE, SCHEDULE_QUEUE, type Shard } from '../redis/keys.js';
import { MemoryGauge } from '../redis/memory.js';
import type { ConsumerContext } from './consumer-context.js';
import { Consumer } from './consumer.js';
import type { Delivery } from './delivery.js';
import { drain } from './drain.js';
import type { Engine } from './engine.js';
import { Heartbeat } from './heartbeat.js';
import { Isolation } from './isolation.js';
import { LeaseKeeper } from './lease-keeper.js';
import { resolveListenerOptions } from './listener-options.js';
import type { Listener } from './listener.js';
import { QueuePoller } from './queue-poller.js';
import { checkQueue } from './queue-rules.js';
import { WorkerEmitter } from './worker-emitter.js';

const MAINTAIN_EVERY_MS = 1000;
const SET_UP_PAUSE_MS = 200;

export interface WorkerOptions {
  /** How long a frozen process keeps its messages, in milliseconds. A dead one loses them within two seconds. */
  lease?: number;
  /** With false, a process whose event loop is blocked counts as frozen, and the server starts no thread. */
  renewWhileBlocked?: boolean;
}

/** All the consuming of one process: its listeners, and the transport's own relay and schedules. */
export class Worker extends WorkerEmitter {
  private readonly context: ConsumerContext;
  private readonly consumers: Consumer[] = [];
  private readonly poller: QueuePoller;
  private readonly heartbeat: Heartbeat;
  private readonly bindings = new Map<string, Binding[]>();
  private readonly stopping = new AbortController();
  private background?: Promise<void>;

  constructor(
    private readonly engine: Engine,
    private readonly options: WorkerOptions = {},
  ) {
    super();
    const { lease = DEFAULT_LEASE_MS } = options;
    if (!(lease >= 100 && lease <= 2 ** 31)) throw new RangeError('The lease must be at least 100 ms');
    this.context = {
      link: engine.link,
      holder: {
        consumer: `${hostname()}-${process.pid}-${newId()}`.replace(/[^\w.-]/g, '_'),
        lease: Math.ceil(lease),
      },
      isolation: new Isolation(this.consumers),
      events: this,
      jobWatcher: engine.jobWatcher,
      sweeper: engine.sweeper,
      maxMessageBytes: engine.producer.maxMessageBytes,
      application: engine.options.application ?? '',
      restQueue: (listener, milliseconds) => {
        for (const consumer of this.consumers)
          if (consumer.listener === listener) consumer.rest(milliseconds);
      },
      warn: (text) => this.warn(text),
    };
    this.poller = new QueuePoller(this.consumers, this.context);
    this.heartbeat = new Heartbeat(engine.link, this.context.holder.consumer);
    // Wake-ups that were published while the link was not subscribed are gone.
    engine.link.on('reconnected', () => this.consumers.forEach((each) => each.wake()));
    // While a Redis replica is missing, plain pushes run only once a consumer has seen the list empty.
    engine.link.on('replicaAbsence', () => this.consumers.forEach((each) => each.wake()));
  }

  /** Whether a message would be taken: Redis confirms writes, and no listener has all its slots blocked by overdue calls. */
  get isConsuming(): boolean {
    const isRunning = this.consumers.length > 0 && !this.stopping.signal.aborted;
    const areWell = this.consumers.every(({ failure, runner }) => !failure && !runner.running.areStuck);
    return isRunning && this.engine.link.status === 'connected' && this.heartbeat.isConfirmed && areWell;
  }

  /** How far the longest call is past its timeout. Only the end of the process frees a call that never returns. */
  get longestOverdueMs(): number {
    return Math.max(0, ...this.consumers.map(({ runner }) => runner.running.longestOverdueMs));
  }

  /** Throws when the set-up is wrong. When Redis is merely away it returns, and starts consuming later. */
  async start(userListeners: Listener[]): Promise<void> {
    this.context.leaseKeeper = this.leaseKeeperFor(userListeners);
    const listeners = [
      ...userListeners,
      ownListener(RELAY_QUEUE, (delivery) => this.engine.relay(delivery)),
      ownListener(SCHEDULE_QUEUE, (delivery) => this.engine.scheduler.fire(delivery)),
    ];
    const first = this.setUp(listeners).catch((error) => {
      if (!(error instanceof QueueUnavailableError)) throw error;
    });
    this.background = first.then(
      () => this.maintain(listeners),
      () => undefined,
    );
    await first;
  }

  async stop(drainTimeout: number): Promise<void> {
    this.stopping.abort();
    this.poller.stop();
    await Promise.all([
      this.background,
      ...this.consumers.map((consumer) => drain(consumer, drainTimeout, this.engine)),
    ]);
    this.heartbeat.stop();
    void Promise.all(this.consumers.map(({ ended }) => ended)).then(() => this.context.leaseKeeper?.close());
    const { consumer } = this.context.holder;
    // If this fails, the others remove the private queues when they see that their owner is gone.
    await Promise.allSettled(
      [...this.bindings]
        .filter(([, bindings]) => bindings.some(({ owner }) => owner))
        .map(([exchange, bindings]) => this.engine.subscriptions.removeOwner(exchange, bindings, consumer)),
    );
  }

  private leaseKeeperFor(listeners: Listener[]): LeaseKeeper | undefined {
    const { link, holder, warn } = this.context;
    const mayOutlastLease = listeners.some(({ settings }) => settings.timeout > holder.lease);
    if (!mayOutlastLease || this.options.renewWhileBlocked === false) return undefined;
    const latestTimeout = (): number =>
      Math.max(...this.consumers.map(({ runner }) => runner.running.latestTimeout));
    return new LeaseKeeper(link, holder, latestTimeout, warn);
  }

  /** An idle consumer would not notice that memory is short, and would keep all its queue's remembered ids. */
  private async wakeIfMemoryIsShort(consumer: Consumer): Promise<void> {
    const primary = this.context.link.primaryOf(consumer.shard.list);
    await (primary && MemoryGauge.of(primary).refresh());
    if (primary && MemoryGauge.of(primary).isShort) consumer.wake();
  }

  private async setUp(listeners: Listener[]): Promise<void> {
    const { link, subscriptions } = this.engine;
    const { holder } = this.context;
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
        await checkQueue(listener, shards, this.context);
        return { listener, binding, shards };
      }),
    );

    // A consumer subscribes to its presence channel before its first claim. Otherwise its lease would say
    // "unwatched", and after its death the others would wait for the whole lease.
    const attend = (shard: Shard, onText?: (text: string) => void): void =>
      link.subscribe(shard.list, link.channel(shard.presenceChannel(holder.consumer)), onText);
    const consumers: Consumer[] = [];
    this.bindings.clear();
    for (const { listener, binding, shards } of queues) {
      const { exchange } = listener.settings;
      if (exchange) this.bindings.set(exchange, [...(this.bindings.get(exchange) ?? []), binding]);
      if (exchange && binding.owner) attend(exchangeKeys(link, exchange).shard);
      for (const shard of shards) {
        const consumer = new Consumer(listener, shard, this.context);
        consumers.push(consumer);
        attend(shard, (text) => consumer.receive(text));
        link.subscribe(shard.list, link.channel(shard.wakeChannel), () => consumer.wake());
      }
    }
    await link.connect();
    await Promise.all(
      [...this.bindings].flatMap(([exchange, bindings]) =>
        bindings.map((binding) => subscriptions.bind(exchange, binding, binding.owner ? holder : undefined)),
      ),
    );
    await this.engine.scheduler.declare(
      new Map(listeners.map(({ name, settings }) => [name, settings.schedule])),
    );
    if (this.stopping.signal.aborted) return;
    this.consumers.push(...consumers);
    this.poller.start();
    await Promise.all([this.heartbeat.beat([]), ...consumers.map((consumer) => consumer.start())]);
  }

  private async maintain(listeners: Listener[]): Promise<void> {
    const { registry, subscriptions } = this.engine;
    const { holder } = this.context;
    const { signal } = this.stopping;
    let lastTrouble: string | undefined;
    for (;;) {
      const isSetUp = this.consumers.length > 0;
      const pause = isSetUp ? Math.min(MAINTAIN_EVERY_MS, holder.lease / 3) : SET_UP_PAUSE_MS;
      await sleep(pause, undefined, { signal }).catch(() => undefined);
      if (signal.aborted) return;
      try {
        if (!isSetUp) await this.setUp(listeners);
        await Promise.all([
          this.heartbeat.beat(this.consumers.map(({ shard }) => shard)),
          registry.restore(listeners.map(({ name }) => name)),
          ...this.consumers.map((consumer) => this.wakeIfMemoryIsShort(consumer)),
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
