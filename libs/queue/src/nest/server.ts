import { EventEmitter } from 'node:events';
import { Logger } from '@nestjs/common';
import {
  type CustomTransportStrategy,
  type MessageHandler,
  type MsPattern,
  Server,
} from '@nestjs/microservices';
import { isObservable, lastValueFrom, throwError } from 'rxjs';
import type { Call } from '../engine/call.js';
import { Engine } from '../engine/engine.js';
import { type ListenerOptions, resolveListenerOptions } from '../engine/listener-options.js';
import type { DeadLetterEvent, HandledEvent, Listener } from '../engine/listener.js';
import { expectsReply, isStale, sendReply } from '../engine/requests.js';
import { Worker } from '../engine/worker.js';
import { type ConnectionOptions, DEFAULT_DRAIN_TIMEOUT_MS } from '../options.js';
import { checkQueueName } from '../redis/keys.js';
import type { LinkStatus } from '../redis/link.js';
import { QueueContext } from './context.js';
import { EventContext } from './real-errors.js';

/** For `@EventPattern(name, REDIS_QUEUE)` in an application with several transports. */
export const REDIS_QUEUE = Symbol('REDIS_QUEUE');

export interface RedisQueueServerOptions extends ConnectionOptions {
  /** How long a frozen replica keeps its messages, in milliseconds. A dead one loses them within two seconds. */
  lease?: number;
  /** How long `close()` lets running calls finish, in milliseconds. */
  drainTimeout?: number;
  /** By queue name, over the decorator's: for values that come from settings. */
  listeners?: Record<string, ListenerOptions>;
}

export type RedisQueueServerEvents = {
  error: (error: Error) => void;
  handled: (event: HandledEvent) => void;
  deadLetter: (event: DeadLetterEvent) => void;
};

export class RedisQueueServer
  extends Server<RedisQueueServerEvents, LinkStatus>
  implements CustomTransportStrategy
{
  override transportId: symbol = REDIS_QUEUE;
  override propagatesEventHandlerErrors = true;
  protected override readonly logger = new Logger(RedisQueueServer.name);
  private readonly engine: Engine;
  private readonly worker: Worker;
  private readonly errors = new EventEmitter<{ reported: [Error] }>();
  private readonly doubled: string[] = [];
  private closing?: Promise<void>;

  constructor(private readonly options: RedisQueueServerOptions) {
    super();
    this.engine = new Engine({ ...options, whenFull: 'overflow' });
    this.worker = new Worker(this.engine, options.lease);
    this.engine.link.on('status', (status) => this._status$.next(status));
    this.engine.link.on('trouble', (error) => this.report(error));
    this.worker.on('trouble', (error) => this.report(error));
    // A listener's error may quote its payload, so only its class is logged.
    this.worker.on('deadLetter', ({ queue, id, error }) =>
      this.logger.error(`Message ${id} of "${queue}" became a dead letter (${error.name})`),
    );
    this.worker.on('outage', ({ queue }) =>
      this.logger.warn(`The listener of "${queue}" waits for a dependency`),
    );
  }

  override addHandler(
    pattern: MsPattern,
    handler: MessageHandler,
    isEvent?: boolean,
    extras?: Record<string, unknown>,
  ): void {
    // Nest would chain the two, so that a failure of one repeats both.
    const name = this.normalizePattern(pattern);
    if (this.messageHandlers.has(name)) this.doubled.push(name);
    else super.addHandler(pattern, handler, isEvent, extras);
  }

  async listen(callback: (error?: unknown) => void): Promise<void> {
    try {
      await this.worker.start(this.listeners());
    } catch (error) {
      await this.close();
      return callback(error);
    }
    callback();
  }

  /** Stops claiming, lets running calls finish and hands back the rest. */
  close(): Promise<void> {
    this.closing ??= this.worker
      .stop(this.options.drainTimeout ?? DEFAULT_DRAIN_TIMEOUT_MS)
      .then(() => this.engine.close());
    return this.closing;
  }

  /** Whether every listener is connected and its last call to Redis worked: what a readiness check should ask. */
  isConsuming(): boolean {
    return this.worker.isConsuming;
  }

  on<Name extends keyof RedisQueueServerEvents, Callback extends RedisQueueServerEvents[Name]>(
    event: Name,
    callback: Callback,
  ): void {
    if (event === 'error') this.errors.on('reported', callback as RedisQueueServerEvents['error']);
    else (this.worker as EventEmitter).on(event, callback);
  }

  /** The ioredis client in use now. A reconnection replaces it. */
  unwrap<Client>(): Client {
    return this.engine.link.unwrap() as Client;
  }

  private listeners(): Listener[] {
    if (this.doubled.length > 0) {
      throw new TypeError(
        `"${this.doubled[0]}" has two listeners. A queue gives each message to one; for a copy each, subscribe two queues to an exchange`,
      );
    }
    return [...this.messageHandlers].map(([name, handler]) => {
      checkQueueName(name);
      const settings = resolveListenerOptions(name, { ...handler.extras, ...this.options.listeners?.[name] });
      if (!handler.isEventHandler && (settings.batch || settings.exchange)) {
        throw new TypeError(`The listener of "${name}" replies, so it can have neither batch nor exchange`);
      }
      const isBatch = settings.batch !== undefined;
      return { name, settings, handle: (call) => this.handle(name, handler, isBatch, call) };
    });
  }

  private async handle(name: string, handler: MessageHandler, isBatch: boolean, call: Call): Promise<void> {
    const { deliveries } = call;
    if (!isBatch && expectsReply(deliveries[0])) return this.answer(name, handler, call);
    const context = new EventContext([name, call]);
    const data = isBatch ? deliveries.map((delivery) => delivery.data) : deliveries[0].data;
    await this.withHooks(context, async () => {
      // A failure arrives as an Observable, and behind an interceptor the handler runs only on subscription.
      const result: unknown = await handler(data, context);
      if (isObservable(result)) await lastValueFrom(result, { defaultValue: undefined });
    });
  }

  // An error is a reply like any other, so a request is not tried again.
  private async answer(name: string, handler: MessageHandler, call: Call): Promise<void> {
    const [request] = call.deliveries;
    if (isStale(request)) return;
    const context = new QueueContext([name, call]);
    await this.withHooks(context, async () => {
      const replies = handler.isEventHandler
        ? throwError(() => ({ status: 'error', message: `"${name}" is an @EventPattern and gives no reply` }))
        : this.transformToObservable(handler(request.data, context));
      await new Promise<void>((resolve) => {
        const subscription = this.send(replies, async (reply) => {
          await sendReply(this.engine, request, reply).finally(() => reply.isDisposed && resolve());
        });
        call.signal.addEventListener('abort', () => subscription.unsubscribe());
      });
    });
  }

  private withHooks(context: QueueContext, work: () => Promise<void>): Promise<void> {
    return new Promise((resolve, reject) => {
      this.onProcessingStartHook(this.transportId, context, () => {
        const done = work();
        const ended = this.onProcessingEndHook
          ? done.finally(() => this.onProcessingEndHook(this.transportId, context))
          : done;
        return ended.then(resolve, reject);
      });
    });
  }

  private report(error: Error): void {
    this.logger.error(error.message);
    this.errors.emit('reported', error);
  }
}
