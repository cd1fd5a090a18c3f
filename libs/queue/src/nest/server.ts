import type { EventEmitter } from 'node:events';
import { clearTimeout, setTimeout } from 'node:timers';
import { Logger } from '@nestjs/common';
import {
  type CustomTransportStrategy,
  type MessageHandler,
  type MsPattern,
  Server,
} from '@nestjs/microservices';
import { Engine } from '../engine/engine.js';
import type {
  DeadLetterEvent,
  FailedEvent,
  HandledEvent,
  Listener,
  TimeoutEvent,
} from '../engine/listener.js';
import { Worker, type WorkerOptions } from '../engine/worker.js';
import { QueueUnavailableError } from '../errors.js';
import { type ConnectionOptions, DEFAULT_DRAIN_TIMEOUT_MS } from '../options.js';
import type { LinkStatus } from '../redis/link.js';
import type { QueueContext } from './context.js';
import { nameOf, QueueDefinition, type QueueName } from './definition.js';
import type { ListenerOptions } from './extras.js';
import { HandlerListener, type ListenerHost } from './handler-listener.js';
import { logEvents } from './logging.js';
import { HOLD_START } from './nest-hooks.js';
import { pipelinesOf } from './nest-metadata.js';
import type { SerializationOptions } from './serialization.js';
import type { QueueTelemetry } from './telemetry.js';
import { REDIS_QUEUE } from './transport-id.js';

const WARN_OF_MISSING_INIT_MS = 10_000;
/** The wildcards of Nest's Redis, NATS, MQTT and RabbitMQ transports. */
const WILDCARD = /\*|(^|[./])[#+>]([./]|$)/;

export interface RedisQueueServerOptions extends ConnectionOptions, WorkerOptions, SerializationOptions {
  /** Puts errors' messages into logs and spans. They may quote a payload, so by default only their classes go there. */
  errorText?: boolean;
  /** How long `close()` lets running calls finish, in milliseconds. */
  drainTimeout?: number;
  /** By queue name, over the decorator's: for values that come from settings. */
  listeners?: Record<string, ListenerOptions>;
  telemetry?: QueueTelemetry;
}

export type RedisQueueServerEvents = {
  error: (error: Error) => void;
  handled: (event: HandledEvent) => void;
  failed: (event: FailedEvent) => void;
  timeout: (event: TimeoutEvent) => void;
  deadLetter: (event: DeadLetterEvent) => void;
};

export class RedisQueueServer
  extends Server<RedisQueueServerEvents, LinkStatus>
  implements CustomTransportStrategy
{
  override transportId: symbol = REDIS_QUEUE;
  override propagatesEventHandlerErrors = true;
  protected override readonly logger = new Logger(RedisQueueServer.name);
  private engine!: Engine;
  private worker!: Worker;
  private readonly callbacks: [event: string, callback: (event: never) => void][] = [];
  private readonly defaultStartHook = this.onProcessingStartHook;
  /** Nest calls `addHandler` where a throw would end the process, so `listen` reports these. */
  private readonly faults: string[] = [];
  private readonly expansions = new Map<string, Record<string, ListenerOptions>>();
  private held?: { warning?: NodeJS.Timeout };
  private closing?: Promise<void>;

  constructor(private readonly options: RedisQueueServerOptions) {
    super();
    this.open();
  }

  override addHandler(
    pattern: MsPattern | QueueDefinition,
    handler: MessageHandler,
    isEvent?: boolean,
    extras?: Record<string, unknown>,
  ): void {
    const name = pattern instanceof QueueDefinition ? pattern.name : this.normalizePattern(pattern);
    if (pattern instanceof RegExp || (typeof pattern === 'string' && WILDCARD.test(pattern))) {
      this.faults.push(
        `"${String(pattern)}" is a wildcard, but a pattern names one queue. To receive by topic, name the queue and give it the options exchange and topics`,
      );
    } else if (this.messageHandlers.has(name)) {
      // Nest would chain the two, so that a failure of one repeats both.
      this.faults.push(twoListeners(name));
    } else super.addHandler(name, handler, isEvent, extras);
  }

  /**
   * For queues whose names come from settings: the listener of `pattern` serves each of `queues`, with its
   * options, in place of the queue that it names. Call it before the server starts, as in `onModuleInit`.
   */
  expand(pattern: QueueName, queues: Record<string, ListenerOptions>): void {
    this.expansions.set(nameOf(pattern), queues);
  }

  async listen(callback: (error?: unknown) => void): Promise<void> {
    try {
      if (this.closing) await this.closing.then(() => this.open());
      await this.closeOnFailure(() => (this.held ? this.prepare(this.held) : this.start()));
    } catch (error) {
      return callback(error);
    }
    callback();
  }

  [HOLD_START](): () => Promise<void> {
    this.held = {};
    return async () => {
      const warning = this.held?.warning;
      this.held = undefined;
      clearTimeout(warning);
      if (warning && !this.closing) await this.closeOnFailure(() => this.start());
    };
  }

  /** Stops claiming, lets running calls finish and hands back the rest. */
  close(): Promise<void> {
    const { engine, worker } = this;
    clearTimeout(this.held?.warning);
    this.closing ??= worker
      .stop(this.options.drainTimeout ?? DEFAULT_DRAIN_TIMEOUT_MS)
      .then(() => engine.close());
    return this.closing;
  }

  /** Whether every listener is connected and its last call to Redis worked: what a readiness check should ask. */
  isConsuming(): boolean {
    return this.worker.isConsuming;
  }

  /** How far the longest running call is past its timeout, or 0: what a liveness check should ask. */
  longestOverdueMs(): number {
    return this.worker.longestOverdueMs;
  }

  on<Name extends keyof RedisQueueServerEvents, Callback extends RedisQueueServerEvents[Name]>(
    event: Name,
    callback: Callback,
  ): void {
    this.callbacks.push([event, callback]);
    (this.worker as EventEmitter).on(event === 'error' ? 'trouble' : event, callback);
  }

  /** The ioredis client in use now. A reconnection replaces it. */
  unwrap<Client>(): Client {
    return this.engine.link.unwrap() as Client;
  }

  private open(): void {
    const engine = (this.engine = new Engine({ ...this.options, whenFull: 'overflow' }));
    const worker = (this.worker = new Worker(engine, this.options));
    this.closing = undefined;
    engine.link.on('status', (status) => this._status$.next(status));
    engine.link.on('trouble', (error) => worker.emit('trouble', error));
    logEvents(worker, this.logger, this.options.errorText);
    for (const [event, callback] of this.callbacks.splice(0)) this.on(event as 'error', callback as never);
  }

  private start(): Promise<void> {
    return this.worker.start(this.listeners());
  }

  /** Finds what would stop the start, while a hybrid application's modules are not yet initialised. */
  private async prepare(held: { warning?: NodeJS.Timeout }): Promise<void> {
    held.warning = setTimeout(
      () => this.logger.warn('The listeners start once app.init() or app.listen() has finished'),
      WARN_OF_MISSING_INIT_MS,
    ).unref();
    this.listeners();
    await this.engine.link.connect().catch((error) => {
      if (!(error instanceof QueueUnavailableError)) throw error;
    });
  }

  private async closeOnFailure(step: () => Promise<void>): Promise<void> {
    try {
      await step();
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  private listeners(): Listener[] {
    if (this.faults.length > 0) throw new TypeError(this.faults[0]);
    const { serializer, deserializer, listeners } = this.options;
    const pipelines = pipelinesOf(this);
    const host: ListenerHost = {
      engine: this.engine,
      serializer,
      deserializer,
      around: (context, call) => this.around(context, call),
      report: (error) => this.worker.emit('trouble', error),
    };
    const all = [...this.messageHandlers].flatMap(([pattern, handler]) =>
      Object.entries(this.expansions.get(pattern) ?? { [pattern]: {} }).map(
        ([name, options]) =>
          new HandlerListener(
            name,
            handler,
            { ...options, ...listeners?.[name] },
            pipelines.get(handler.extras),
            host,
          ),
      ),
    );
    const doubled = all.find(({ name }, index) => all.findIndex((other) => other.name === name) < index);
    if (doubled) throw new TypeError(twoListeners(doubled.name));
    return all;
  }

  private around<Result>(context: QueueContext, call: () => Promise<Result>): Promise<Result> {
    const { telemetry, errorText } = this.options;
    const traced = telemetry ? () => telemetry.run(context, call, { errorText }) : call;
    if (this.onProcessingStartHook === this.defaultStartHook && !this.onProcessingEndHook) return traced();
    return new Promise((resolve, reject) => {
      this.onProcessingStartHook(this.transportId, context, () =>
        traced()
          .finally(() => this.onProcessingEndHook?.(this.transportId, context))
          .then(resolve, reject),
      );
    });
  }
}

function twoListeners(queue: string): string {
  return `"${queue}" has two listeners. A queue gives each message to one; for a copy each, subscribe two queues to an exchange`;
}
