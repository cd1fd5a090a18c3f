import type { Observable } from 'rxjs';
import type { Broadcast, BroadcastReceipt } from '../engine/broadcaster.js';
import { cancelCascading } from '../engine/cascade.js';
import type { FlowReceipt } from '../engine/flow-plan.js';
import type { Receipt } from '../engine/producer.js';
import type { Repeat } from '../engine/scheduler.js';
import type { Unbound } from '../engine/subscriptions.js';
import { trackedQueues } from '../engine/tracked-queues.js';
import type { Binding } from '../redis/bindings.js';
import { asRecord, type QueueRecord } from '../record.js';
import type { Argument } from '../redis/connection.js';
import type { Job } from '../redis/jobs.js';
import type { Marker } from '../redis/markers.js';
import { QueueClientProxy } from './client-proxy.js';
import { type DataOrRecord, nameOf, type QueueDefinition, type QueueName } from './definition.js';
import { observeJob, presentJob } from './jobs.js';
import type { Flow, TypedFlow } from './outgoing.js';
import { Queue } from './queue.js';

/** Wherever a method takes `data`, it also takes a `QueueRecord`. */
export class RedisQueueClient extends QueueClientProxy {
  /** This client, bound to one queue and its types. */
  queue<Definition extends QueueDefinition>(queue: Definition | string): Queue<Definition> {
    return new Queue(this, nameOf(queue));
  }

  /** Resolves only if a message could be accepted now: by these queues, or by those that were used so far. */
  ping(queues?: QueueName[]): Promise<void> {
    return this.engine.producer.ping(queues?.map(nameOf));
  }

  /** `emit` as a promise. */
  enqueue<Data>(queue: QueueName<Data>, data: DataOrRecord<Data>): Promise<Receipt> {
    return this.push(nameOf(queue), nameOf(queue), data);
  }

  /** All or none. On a sharded queue, conflicts are looked for on every shard first, and then each is all or none. */
  async enqueueAll<Data>(queue: QueueName<Data>, items: DataOrRecord<Data>[]): Promise<Receipt[]> {
    const name = nameOf(queue);
    const prepare = (data: unknown): unknown => this.outgoing.prepare(name, data);
    return this.outgoing.traced(name, () => this.engine.producer.enqueueAll(name, items.map(prepare)));
  }

  /** @internal For the outbox: runs the hook, the telemetry and the serializer now, and throws what `enqueue` would. */
  prepare(queue: string, data: unknown): QueueRecord {
    return this.outgoing.traced(queue, () => {
      const record = asRecord(this.outgoing.prepare(queue, data));
      this.engine.producer.check(record);
      return record;
    });
  }

  /** @internal `enqueueAll` for records that `prepare` made. */
  enqueuePrepared(queue: string, records: QueueRecord[]): Promise<Receipt[]> {
    return this.engine.producer.enqueueAll(queue, records);
  }

  /** Enqueues a tree of messages, in which each parent runs after its children and can read their results. */
  async flow<Root extends Flow>(root: Root & NoInfer<TypedFlow<Root>>): Promise<FlowReceipt> {
    return this.outgoing.traced(nameOf(root.queue), () =>
      this.engine.flows.add(this.outgoing.prepareFlow(root)),
    );
  }

  /** What became of a message that was given an `id`; null once the id is forgotten. */
  lookup(queue: QueueName, id: string): Promise<Marker | null> {
    return this.engine.producer.lookup(nameOf(queue), id);
  }

  /** The job of a message that was given an `id` or is tracked; null once it is forgotten. */
  async job<Data, Result>(queue: QueueName<Data, Result>, id: string): Promise<Job<Result, Data> | null> {
    const found = await this.engine.producer.jobs.read(nameOf(queue), id);
    return found
      ? ((await presentJob(nameOf(queue), found, this.options.deserializer)) as Job<Result, Data>)
      : null;
  }

  /** Resolves to the job's result, or rejects with its error. Without a `timeout` it waits for as long as that takes. */
  waitFor<Result>(
    queue: QueueName<unknown, Result>,
    id: string,
    { timeout }: { timeout?: number } = {},
  ): Promise<Result> {
    return this.engine.jobWatcher.waitFor(nameOf(queue), id, timeout) as Promise<Result>;
  }

  /** Frees the ids of messages that are done, so that they can be enqueued again. Resolves to how many. */
  forget(queue: QueueName, ids: string[]): Promise<number> {
    return this.engine.producer.forget(nameOf(queue), ids);
  }

  /** The time on the queue's clock, which is Redis's unless a test has moved it. */
  now(queue: QueueName): Promise<number> {
    return this.engine.producer.now(nameOf(queue));
  }

  /**
   * Removes a waiting or delayed message, or aborts a running one. With `cascade`, so are its descendants in a flow.
   * False if there was nothing to cancel.
   */
  async cancel(
    queue: QueueName,
    id: string,
    { cascade = false }: { cascade?: boolean } = {},
  ): Promise<boolean> {
    const { engine } = this;
    const name = nameOf(queue);
    const isCanceled = await (cascade
      ? cancelCascading(engine.producer, name, id)
      : engine.producer.cancel(name, id));
    if (isCanceled && trackedQueues.has(name)) engine.jobWatcher.announce(name, 'settled', [id]);
    return isCanceled;
  }

  /** Removes a message only while it is delayed, snoozed or backing off, and forgets its id. */
  cancelDelayed(queue: QueueName, id: string): Promise<boolean> {
    return this.engine.producer.cancelDelayed(nameOf(queue), id);
  }

  async broadcast(exchange: string, topic: string, data: unknown): Promise<BroadcastReceipt> {
    return (await this.broadcastAll(exchange, [{ topic, data }]))[0];
  }

  async broadcastAll(exchange: string, broadcasts: Broadcast[]): Promise<BroadcastReceipt[]> {
    this.startRelay();
    return this.outgoing.traced(exchange, () =>
      this.engine.broadcaster.broadcast(exchange, this.outgoing.prepareBroadcasts(broadcasts)),
    );
  }

  /** Delivers to one subscription. False, with nothing delivered, if it is past its share of Redis or not bound. */
  async publishTo(exchange: string, binding: Binding, broadcasts: Broadcast[]): Promise<boolean> {
    return this.engine.broadcaster.publishTo(exchange, binding, this.outgoing.prepareBroadcasts(broadcasts));
  }

  cancelBroadcast(exchange: string, id: string): Promise<boolean> {
    return this.engine.broadcaster.cancel(exchange, id);
  }

  /** Which topics have a subscriber now: one read, to skip building what nobody wants. */
  boundTopics(exchange: string): Promise<(topic: string) => boolean> {
    return this.engine.broadcaster.boundTopics(exchange);
  }

  /** Subscribes a queue from outside its listener. With `plain`, the list gets bare payloads. */
  bind(
    exchange: string,
    queue: string,
    { topics = ['#'], plain }: { topics?: string[]; plain?: boolean } = {},
  ): Promise<void> {
    return this.engine.subscriptions.bind(exchange, { queue, topics, plain });
  }

  /** With `purge`, the queue and all that it holds are deleted too, unless another exchange still feeds it. */
  unbind(exchange: string, queue: string, { purge = false }: { purge?: boolean } = {}): Promise<Unbound> {
    return this.engine.subscriptions.unbind(exchange, queue, purge);
  }

  /** Safe to call at every start of every replica: an unchanged schedule keeps its rhythm. */
  async schedule<Data>(
    queue: QueueName<Data>,
    name: string,
    repeat: Repeat,
    data?: DataOrRecord<Data>,
  ): Promise<void> {
    const message = this.outgoing.serializeOnly(nameOf(queue), data === undefined ? {} : data);
    return this.engine.scheduler.schedule(nameOf(queue), name, repeat, message);
  }

  unschedule(queue: QueueName, name: string): Promise<boolean> {
    return this.engine.scheduler.unschedule(nameOf(queue), name);
  }

  /** Tells those who watch `channel` now. Nothing is stored. */
  notify(channel: string, text: string): Promise<void> {
    return this.engine.notifications.notify(channel, text);
  }

  /** The job now and after each change, until it ends. */
  watch<Data, Result>(queue: QueueName<Data, Result>, id: string): Observable<Job<Result, Data>>;
  /** `onResubscribed` is called whenever notifications may have been missed. Resolves to the function that stops. */
  watch(channel: string, onText: (text: string) => void, onResubscribed?: () => void): Promise<() => void>;
  watch(
    name: QueueName,
    idOrCallback: string | ((text: string) => void),
    onResubscribed?: () => void,
  ): unknown {
    if (typeof idOrCallback === 'function') {
      return this.engine.notifications.watch(nameOf(name), { onText: idOrCallback, onResubscribed });
    }
    return observeJob(this.engine.jobWatcher, nameOf(name), idOrCallback, this.options.deserializer);
  }

  /** Has one process call `rebuild` at first, and after each loss of the queue's Redis data. Returns the function that stops. */
  whenWiped(queue: QueueName, name: string, rebuild: () => Promise<unknown>): () => void {
    return this.engine.wipes.watch(nameOf(queue), name, rebuild);
  }

  /** The name with the URL's `prefix`, for a key of your own. */
  key(name: string): string {
    return this.engine.key(name);
  }

  /** A key of your own for each of the queue's shards. It lies in that shard's slot, so the two are lost together. */
  async shardKeys(queue: QueueName, name: string): Promise<string[]> {
    return (await this.engine.registry.find(nameOf(queue))).map(({ prefix }) => prefix + name);
  }

  /** `command` for a reply that is one binary value. */
  commandForBytes(key: string, name: string, ...args: Argument[]): Promise<Buffer | null> {
    return this.engine.link.run(key, (primary) => primary.send<Buffer | null>(name, args, true));
  }

  /** Runs any non-blocking Redis command on the primary that owns `key`. */
  command<Reply = unknown>(key: string, name: string, ...args: Argument[]): Promise<Reply> {
    return this.engine.link.run(key, (primary) => primary.send<Reply>(name, args));
  }

  /** `command` for a write. It resolves once that is as safe from a failover as the URL asks. */
  durableCommand<Reply = unknown>(key: string, name: string, ...args: Argument[]): Promise<Reply> {
    return this.engine.link.run(key, async (primary, deadline) => {
      const reply = await primary.send<Reply>(name, args);
      await primary.replicate(deadline);
      return reply;
    });
  }
}
