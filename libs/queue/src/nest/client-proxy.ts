import { Logger } from '@nestjs/common';
import { ClientProxy, type MsPattern, type ReadPacket, type WritePacket } from '@nestjs/microservices';
import { Observable } from 'rxjs';
import { Engine } from '../engine/engine.js';
import { QueueInspector } from '../engine/inspector.js';
import type { Receipt } from '../engine/producer.js';
import { type Reply, Requester } from '../engine/requests.js';
import { Worker } from '../engine/worker.js';
import type { ProducerOptions } from '../options.js';
import { type DataOrRecord, QueueDefinition } from './definition.js';
import { type DispatchPacket, OutgoingPipeline } from './outgoing.js';
import { deserializeReply, type SerializationOptions } from './serialization.js';
import type { QueueTelemetry } from './telemetry.js';

const DEFAULT_REPLY_TIMEOUT_MS = 30_000;

export interface RedisQueueClientOptions extends ProducerOptions, SerializationOptions {
  /** How long `send()` waits for a reply, or for the next of a stream, in milliseconds. */
  replyTimeout?: number;
  telemetry?: QueueTelemetry;
  /** Puts errors' messages into spans. */
  errorText?: boolean;
}

export type RedisQueueClientEvents = { error: (error: Error) => void };

/** The part of the client that Nest's `ClientProxy` prescribes: connecting, `emit`, `send` and closing. */
export abstract class QueueClientProxy extends ClientProxy<RedisQueueClientEvents> {
  protected engine!: Engine;
  private requester!: Requester;
  private currentInspector!: QueueInspector;
  protected readonly outgoing: OutgoingPipeline;
  private readonly errorCallbacks: RedisQueueClientEvents['error'][] = [];
  private relay?: Worker;
  private closing?: Promise<void>;

  constructor(protected readonly options: RedisQueueClientOptions) {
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

  /** The hook sees every message before it is sent. What it puts in `packet.metadata` travels as headers. */
  override setOnDispatchHook(hook: (packet: DispatchPacket) => void): void {
    this.outgoing.hook = hook;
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
    const queue = this.queueOf(pattern);
    return this.outgoing.traced(queue, () =>
      this.requester.request(queue, this.outgoing.prepare(pattern, data), onReply),
    );
  }

  /** Every server relays too, but the subscribers may all be plain lists. */
  protected startRelay(): void {
    if (!this.relay && !this.closing) {
      this.relay = new Worker(this.engine);
      this.relay.start([]).catch((error: Error) => this.engine.link.emit('trouble', error));
    }
  }

  private open(): void {
    const engine = (this.engine = new Engine(this.options));
    this.currentInspector = new QueueInspector(engine);
    this.requester = new Requester(engine, this.options.replyTimeout ?? DEFAULT_REPLY_TIMEOUT_MS);
    this.relay = this.closing = undefined;
    engine.link.on('status', (status) => engine === this.engine && this._status$.next(status));
    engine.link.on('trouble', (error) => this.errorCallbacks.forEach((callback) => callback(error)));
  }

  // This is not an async function, which would add a promise to the hottest path.
  protected push(queue: string, pattern: unknown, data: unknown): Promise<Receipt> {
    try {
      return this.outgoing.traced(queue, () =>
        this.engine.producer.enqueue(queue, this.outgoing.prepare(pattern, data)),
      );
    } catch (error) {
      return Promise.reject(error);
    }
  }

  private queueOf(pattern: unknown): string {
    // Nest leaves text as it is, but only after work that would be a tenth of an emit.
    if (typeof pattern === 'string') return pattern;
    return pattern instanceof QueueDefinition ? pattern.name : this.normalizePattern(pattern as MsPattern);
  }

  private reportUnwatched(error: Error): void {
    new Logger(this.constructor.name).error(`An emit that nobody awaited failed: ${error.message}`);
    this.engine.link.emit('trouble', error);
  }
}
