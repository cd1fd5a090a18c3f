import { Logger } from '@nestjs/common';
import { ClientProxy, type MsPattern, type ReadPacket, type WritePacket } from '@nestjs/microservices';
import { Observable } from 'rxjs';
import type { Broadcast, BroadcastReceipt } from '../engine/broadcaster.js';
import { Engine } from '../engine/engine.js';
import { QueueInspector } from '../engine/inspector.js';
import type { Receipt } from '../engine/producer.js';
import { Requester } from '../engine/requests.js';
import type { Repeat } from '../engine/scheduler.js';
import { Worker } from '../engine/worker.js';
import type { ProducerOptions } from '../options.js';
import type { Argument } from '../redis/connection.js';
import type { Marker } from '../redis/markers.js';

const DEFAULT_REPLY_TIMEOUT_MS = 30_000;

export interface RedisQueueClientOptions extends ProducerOptions {
  /** How long `send()` waits for a reply, or for the next of a stream, in milliseconds. */
  replyTimeout?: number;
}

export type RedisQueueClientEvents = { error: (error: Error) => void };

/** Wherever a method takes `data`, it also takes a `QueueRecord`. */
export class RedisQueueClient extends ClientProxy<RedisQueueClientEvents> {
  readonly inspector: QueueInspector;
  private readonly engine: Engine;
  private readonly requester: Requester;
  private relay?: Worker;
  private closing?: Promise<void>;

  constructor(options: RedisQueueClientOptions) {
    super();
    this.engine = new Engine(options);
    this.inspector = new QueueInspector(this.engine);
    this.requester = new Requester(this.engine, options.replyTimeout ?? DEFAULT_REPLY_TIMEOUT_MS);
    this.engine.link.on('status', (status) => this._status$.next(status));
  }

  /** Optional: every method connects by itself. After a failure the client keeps trying until it is closed. */
  async connect(): Promise<void> {
    if (this.engine.link.status !== 'connected') await this.engine.link.connect();
  }

  /** Resolves only if a message could be accepted now. */
  ping(): Promise<void> {
    return this.engine.producer.ping();
  }

  /** Hot, as in Nest. The message is durable once the Observable yields its receipt, to late subscribers too. */
  override emit<Result = Receipt, Data = unknown>(pattern: MsPattern, data: Data): Observable<Result> {
    const receipt = this.dispatchEvent<Result>(this.createPacket(pattern, data));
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
  enqueue(queue: string, data: unknown): Promise<Receipt> {
    return this.engine.producer.enqueue(queue, data);
  }

  /** All or none. On a sharded queue, conflicts are looked for on every shard first, and then each is all or none. */
  enqueueAll(queue: string, data: unknown[]): Promise<Receipt[]> {
    return this.engine.producer.enqueueAll(queue, data);
  }

  /** What became of a message that was given an `id`; null once the id is forgotten. */
  lookup(queue: string, id: string): Promise<Marker | null> {
    return this.engine.producer.lookup(queue, id);
  }

  /** Removes a delayed, snoozed or backing-off message. False if there is none with this id. */
  cancel(queue: string, id: string): Promise<boolean> {
    return this.engine.producer.cancel(queue, id);
  }

  async broadcast(exchange: string, topic: string, data: unknown): Promise<BroadcastReceipt> {
    return (await this.broadcastAll(exchange, [{ topic, data }]))[0];
  }

  broadcastAll(exchange: string, broadcasts: Broadcast[]): Promise<BroadcastReceipt[]> {
    // Every server relays too, but the subscribers may all be plain lists.
    if (!this.relay && !this.closing) {
      this.relay = new Worker(this.engine);
      this.relay.start([]).catch((error: Error) => this.engine.link.emit('trouble', error));
    }
    return this.engine.broadcaster.broadcast(exchange, broadcasts);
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
  schedule(queue: string, name: string, repeat: Repeat, data: unknown = {}): Promise<void> {
    return this.engine.scheduler.schedule(queue, name, repeat, data);
  }

  unschedule(queue: string, name: string): Promise<boolean> {
    return this.engine.scheduler.unschedule(queue, name);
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
    this.engine.link.on('trouble', callback);
  }

  /** The ioredis client in use now. A reconnection replaces it. */
  unwrap<Client>(): Client {
    return this.engine.link.unwrap() as Client;
  }

  /** What was emitted before this call is still sent. */
  close(): Promise<void> {
    this.requester.close();
    this.closing ??= Promise.resolve(this.relay?.stop(this.engine.link.timeout)).then(() =>
      this.engine.close(),
    );
    return this.closing;
  }

  private reportUnwatched(error: Error): void {
    new Logger(RedisQueueClient.name).error(`An emit that nobody awaited failed: ${error.message}`);
    this.engine.link.emit('trouble', error);
  }

  protected dispatchEvent<Result>({ pattern, data }: ReadPacket): Promise<Result> {
    return this.enqueue(this.normalizePattern(pattern as MsPattern), data) as Promise<Result>;
  }

  protected publish({ pattern, data }: ReadPacket, callback: (packet: WritePacket) => void): () => void {
    return this.requester.request(this.normalizePattern(pattern as MsPattern), data, callback);
  }
}
