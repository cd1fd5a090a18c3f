import { Logger } from '@nestjs/common';
import { ClientProxy, type MsPattern, type ReadPacket, type WritePacket } from '@nestjs/microservices';
import { Observable } from 'rxjs';
import type { Broadcast, BroadcastReceipt } from '../engine/broadcaster.js';
import { Engine } from '../engine/engine.js';
import type { FlowReceipt } from '../engine/flow-plan.js';
import { QueueInspector } from '../engine/inspector.js';
import { Notifications } from '../engine/notifications.js';
import type { Receipt } from '../engine/producer.js';
import { type Reply, Requester } from '../engine/requests.js';
import type { Repeat } from '../engine/scheduler.js';
import { Worker } from '../engine/worker.js';
import type { ProducerOptions } from '../options.js';
import type { Argument } from '../redis/connection.js';
import type { Binding } from '../redis/bindings.js';
import type { Job } from '../redis/jobs.js';
import type { Marker } from '../redis/markers.js';
import { type DataOrRecord, nameOf, QueueDefinition, type QueueName } from './definition.js';
import { type DispatchPacket, type Flow, OutgoingPipeline } from './outgoing.js';
import { Queue } from './queue.js';
import { deserializeReply, type SerializationOptions } from './serialization.js';
import type { QueueTelemetry } from './telemetry.js';

const DEFAULT_REPLY_TIMEOUT_MS = 30_000;

export interface RedisQueueClientOptions extends ProducerOptions, SerializationOptions {
  /** How long `send()` waits for a reply, or for the next of a stream, in milliseconds. */
  replyTimeout?: number;
  telemetry?: QueueTelemetry;
}

export type RedisQueueClientEvents = { error: (error: Error) => void };

/** Wherever a method takes `data`, it also takes a `QueueRecord`. */
export class RedisQueueClient extends ClientProxy<RedisQueueClientEvents> {
  private engine!: Engine;
  private requester!: Requester;
  private notifications!: Notifications;
  private currentInspector!: QueueInspector;
  private readonly outgoing: OutgoingPipeline;
  private readonly errorCallbacks: RedisQueueClientEvents['error'][] = [];
  private relay?: Worker;
  private closing?: Promise<void>;

  constructor(private readonly options: RedisQueueClientOptions) {
    super();
    this.outgoing = new OutgoingPipeline(options);
    this.open();
  }

  get inspector(): QueueInspector {
    return this.currentInspector;
  }

  /** Needed only to reopen a closed client. After a failure the client keeps trying until it is closed. */
  async connect(): Promise<void> {
    if (this.closing) this.open();
    if (this.engine.link.status !== 'connected') await this.engine.link.connect();
  }

  /** This client, bound to one queue and its types. */
  queue<Definition extends QueueDefinition>(queue: Definition | string): Queue<Definition> {
    return new Queue(this, nameOf(queue));
  }

  /** The hook sees every message before it is sent. What it puts in `packet.metadata` travels as headers. */
  override setOnDispatchHook(hook: (packet: DispatchPacket) => void): void {
    this.outgoing.hook = hook;
  }

  /** Resolves only if a message could be accepted now: by these queues, or by those that were used so far. */
  ping(queues?: QueueName[]): Promise<void> {
    return this.engine.producer.ping(queues?.map(nameOf));
  }

  /** Hot, as in Nest. The message is durable once the Observable yields its receipt, to late subscribers too. */
  override emit<Data>(queue: QueueDefinition<Data>, data: DataOrRecord<Data>): Observable<Receipt>;
  override emit<Result = Receipt, Data = unknown>(pattern: MsPattern, data: Data): Observable<Result>;
  override emit(pattern: unknown, data: unknown): Observable<unknown> {
    if (this.closing) this.open();
    const receipt = this.dispatchEvent({ pattern, data });
    let watched = false;
    receipt.catch((error: Error) => watched || this.reportUnwatched(error));
    return new Observable((subscriber) => {
      watched = true;
      receipt.then(
        (value) => {
          subscriber.next(value);
          subscriber.complete();
        },
        (error) => subscriber.error(error),
      );
    });
  }

  /** `emit` as a promise. */
  enqueue<Data>(queue: QueueName<Data>, data: DataOrRecord<Data>): Promise<Receipt> {
    return this.push(nameOf(queue), nameOf(queue), data);
  }

  /** All or none. On a sharded queue, conflicts are looked for on every shard first, and then each is all or none. */
  async enqueueAll<Data>(queue: QueueName<Data>, items: DataOrRecord<Data>[]): Promise<Receipt[]> {
    const name = nameOf(queue);
    return this.engine.producer.enqueueAll(
      name,
      items.map((data) => this.outgoing.prepare(name, data)),
    );
  }

  /** Enqueues a tree of messages, in which each parent runs after its children and can read their results. */
  async flow(root: Flow): Promise<FlowReceipt> {
    return this.engine.flows.add(this.outgoing.prepareFlow(root));
  }

  /** What became of a message that was given an `id`; null once the id is forgotten. */
  lookup(queue: QueueName, id: string): Promise<Marker | null> {
    return this.engine.producer.lookup(nameOf(queue), id);
  }

  /** The state, progress and result of a message that was given an `id`; null once the id is forgotten. */
  job<Result>(queue: QueueName<unknown, Result>, id: string): Promise<Job<Result> | null> {
    return this.engine.producer.job(nameOf(queue), id) as Promise<Job<Result> | null>;
  }

  /** Frees the ids of messages that are done, so that they can be enqueued again. Resolves to how many. */
  forget(queue: QueueName, ids: string[]): Promise<number> {
    return this.engine.producer.forget(nameOf(queue), ids);
  }

  /** The time on the queue's clock, which is Redis's unless a test has moved it. */
  now(queue: QueueName): Promise<number> {
    return this.engine.producer.now(nameOf(queue));
  }

  /** Removes a waiting or delayed message, or aborts a running one. False if there is none with this id. */
  cancel(queue: QueueName, id: string): Promise<boolean> {
    return this.engine.producer.cancel(nameOf(queue), id);
  }

  /** Removes a message only while it is delayed, snoozed or backing off, and forgets its id. */
  cancelDelayed(queue: QueueName, id: string): Promise<boolean> {
    return this.engine.producer.cancelDelayed(nameOf(queue), id);
  }

  async broadcast(exchange: string, topic: string, data: unknown): Promise<BroadcastReceipt> {
    return (await this.broadcastAll(exchange, [{ topic, data }]))[0];
  }

  async broadcastAll(exchange: string, broadcasts: Broadcast[]): Promise<BroadcastReceipt[]> {
    // Every server relays too, but the subscribers may all be plain lists.
    if (!this.relay && !this.closing) {
      this.relay = new Worker(this.engine);
      this.relay.start([]).catch((error: Error) => this.engine.link.emit('trouble', error));
    }
    return this.engine.broadcaster.broadcast(exchange, this.outgoing.prepareBroadcasts(broadcasts));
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

  /** With `purge`, the queue and all that it holds are deleted too. */
  unbind(exchange: string, queue: string, { purge = false }: { purge?: boolean } = {}): Promise<void> {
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
    return this.notifications.notify(channel, text);
  }

  /** `onResubscribed` is called whenever notifications may have been missed. Resolves to the function that stops. */
  watch(channel: string, onText: (text: string) => void, onResubscribed?: () => void): Promise<() => void> {
    return this.notifications.watch(channel, { onText, onResubscribed });
  }

  /** Has one process call `rebuild` at first, and after each loss of the queue's Redis data. Returns the function that stops. */
  whenWiped(queue: QueueName, name: string, rebuild: () => Promise<unknown>): () => void {
    return this.engine.wipes.watch(nameOf(queue), name, rebuild);
  }

  /** The name with the URL's `prefix`, for a key of your own. */
  key(name: string): string {
    return this.engine.key(name);
  }

  /** Runs any non-blocking Redis command on the primary that owns `key`. */
  command<Reply = unknown>(key: string, name: string, ...args: Argument[]): Promise<Reply> {
    return this.engine.link.run(key, (primary) => primary.send<Reply>(name, args));
  }

  /** `error` reports a lost connection, and the failure of an `emit` that nobody subscribed to. */
  override on<Name extends 'error', Callback extends RedisQueueClientEvents[Name]>(
    _: Name,
    callback: Callback,
  ): void {
    this.errorCallbacks.push(callback);
  }

  /** The ioredis client in use now. A reconnection replaces it. */
  unwrap<Client>(): Client {
    return this.engine.link.unwrap() as Client;
  }

  /** What was emitted before this call is still sent. As in Nest, `connect`, `emit` and `send` reopen the client. */
  close(): Promise<void> {
    const { engine, requester, relay } = this;
    this.closing ??= Promise.all([requester.close(), relay?.stop(engine.link.timeout)]).then(() =>
      engine.close(),
    );
    return this.closing;
  }

  /** Nest 12 runs the dispatch hook here and Nest 11 has none, so `OutgoingPipeline` runs it for both. */
  protected override createPacket(pattern: unknown, data: unknown): ReadPacket {
    return { pattern, data };
  }

  protected dispatchEvent<Result>({ pattern, data }: ReadPacket): Promise<Result> {
    return this.push(this.queueOf(pattern), pattern, data) as Promise<Result>;
  }

  protected publish({ pattern, data }: ReadPacket, callback: (packet: WritePacket) => void): () => void {
    const { deserializer } = this.options;
    let delivered = Promise.resolve();
    const onReply = (reply: Reply): void => {
      // The client's own errors, such as a timeout, are no packets for a deserializer.
      const read = (): Promise<WritePacket> | WritePacket =>
        reply.err instanceof Error ? reply : deserializeReply(reply, deserializer);
      delivered = delivered.then(read).then(callback, (err: unknown) => callback({ err }));
    };
    return this.requester.request(this.queueOf(pattern), this.outgoing.prepare(pattern, data), onReply);
  }

  private open(): void {
    const engine = (this.engine = new Engine(this.options));
    this.currentInspector = new QueueInspector(engine);
    this.requester = new Requester(engine, this.options.replyTimeout ?? DEFAULT_REPLY_TIMEOUT_MS);
    this.notifications = new Notifications(engine.link);
    this.relay = this.closing = undefined;
    engine.link.on('status', (status) => engine === this.engine && this._status$.next(status));
    engine.link.on('trouble', (error) => this.errorCallbacks.forEach((callback) => callback(error)));
  }

  // This is not an async function, which would add a promise to the hottest path.
  private push(queue: string, pattern: unknown, data: unknown): Promise<Receipt> {
    try {
      return this.engine.producer.enqueue(queue, this.outgoing.prepare(pattern, data));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  private queueOf(pattern: unknown): string {
    return pattern instanceof QueueDefinition ? pattern.name : this.normalizePattern(pattern as MsPattern);
  }

  private reportUnwatched(error: Error): void {
    new Logger(RedisQueueClient.name).error(`An emit that nobody awaited failed: ${error.message}`);
    this.engine.link.emit('trouble', error);
  }
}
