import { type MessageHandler, RpcException } from '@nestjs/microservices';
import { isObservable, lastValueFrom, type Observable } from 'rxjs';
import type { Call } from '../engine/call.js';
import type { Delivery } from '../engine/delivery.js';
import type { Engine } from '../engine/engine.js';
import { messageOf } from '../engine/failure.js';
import { type ListenerSettings, resolveListenerOptions } from '../engine/listener-options.js';
import type { Listener } from '../engine/listener.js';
import { errorOfCall } from '../engine/outcomes.js';
import { expectsReply, INTERNAL_ERROR, isAbandoned, Replier } from '../engine/requests.js';
import { HandlerTimeoutError } from '../errors.js';
import { Code } from '../redis/codes.js';
import { checkQueueName } from '../redis/keys.js';
import { QueueContext } from './context.js';
import { type Extras, type ListenerOptions, optionsIn, TYPED_LISTENER } from './extras.js';
import { RealErrorContext } from './filters.js';
import type { Pipeline } from './nest-metadata.js';
import {
  deserializeMessage,
  isSerialized,
  type SerializationOptions,
  serializeReply,
} from './serialization.js';
import { markAsBatch } from './validation.js';

/** What the listeners of one server share. */
export interface ListenerHost extends SerializationOptions {
  engine: Engine;
  /** Runs a call inside the server's processing hooks and telemetry. */
  around<Result>(context: QueueContext, call: () => Promise<Result>): Promise<Result>;
  report(error: Error): void;
}

/** Presents one of Nest's message handlers to the engine as a listener. */
export class HandlerListener implements Listener {
  readonly settings: ListenerSettings;
  private readonly itemType: ListenerOptions['itemType'];
  private readonly answersRequests: boolean;

  constructor(
    readonly name: string,
    private readonly handler: MessageHandler,
    overrides: ListenerOptions,
    private readonly pipeline: Pipeline | undefined,
    private readonly host: ListenerHost,
  ) {
    checkQueueName(name);
    const extras: Extras = handler.extras ?? {};
    const { itemType, ...options } = { ...optionsIn(extras), ...overrides };
    this.settings = resolveListenerOptions(name, options);
    this.itemType = itemType;
    const { batch, exchange } = this.settings;
    this.answersRequests = !handler.isEventHandler || (TYPED_LISTENER in extras && !batch);
    if (!handler.isEventHandler && (batch || exchange))
      this.refuse('replies, so it can have neither batch nor exchange');
    if (itemType !== undefined && (!batch || typeof itemType !== 'function'))
      this.refuse('needs itemType to be a class, and to come with batch');
    if (batch && !itemType && pipeline?.validatesArray) {
      this.refuse(
        'takes a batch through a ValidationPipe, which cannot see the class of its items. ' +
          'Add the option itemType with that class, or with Object to leave them unchecked',
      );
    }
  }

  handle(call: Call): Promise<unknown> {
    if (expectsReply(call.deliveries[0]) && !this.settings.batch) return this.answer(call);
    const context = new RealErrorContext([this.name, call]);
    return this.host.around(context, () => this.run(call, context));
  }

  private async run(call: Call, context: QueueContext): Promise<unknown> {
    // A failure arrives as an Observable, and behind an interceptor the handler runs only on subscription.
    let result = await this.invoke(call, context);
    if (isObservable(result)) result = await lastValueFrom(result, { defaultValue: undefined });
    if (call.deliveries.some(hasParent) && !errorOfCall(call, undefined))
      await this.reportToParents(call, result);
    return result;
  }

  private async reportToParents({ deliveries }: Call, result: unknown): Promise<void> {
    const results = !this.settings.batch ? [result] : Array.isArray(result) ? result : [];
    await Promise.all(
      deliveries.map(async (child, index) => {
        // A child that snoozes or fails has not finished.
        if (child.decision === undefined)
          await this.host.engine.flows.report(child, results[index]).catch((error) => child.fail(error));
      }),
    );
  }

  private invoke({ deliveries }: Call, context: QueueContext): Promise<unknown> {
    const { deserializer } = this.host;
    if (deserializer || deliveries.some(isSerialized)) {
      const items = deliveries.map((message) => deserializeMessage(this.name, message, deserializer));
      return Promise.all(items).then((data) => this.handler(this.payloadOf(data), context));
    }
    const payload = this.settings.batch
      ? this.payloadOf(deliveries.map(({ data }) => data))
      : deliveries[0].data;
    return this.handler(payload, context);
  }

  private payloadOf(items: unknown[]): unknown {
    if (!this.settings.batch) return items[0];
    return this.itemType ? markAsBatch(items, this.itemType) : items;
  }

  /** An error is a reply like any other, so a request is not tried again. */
  private async answer(call: Call): Promise<void> {
    const [request] = call.deliveries;
    if (isAbandoned(request)) return;
    const { engine, serializer, report } = this.host;
    const replier = new Replier(
      engine,
      request,
      report,
      serializer && ((reply) => serializeReply(request.id, reply, serializer)),
    );
    // After any other abort the sender has given up, or another replica will answer.
    call.signal.addEventListener('abort', () => {
      const reason: unknown = call.signal.reason;
      if (reason instanceof HandlerTimeoutError) replier.fail({ status: 'error', message: reason.message });
      else replier.stop();
    });
    // A @MessagePattern hides unknown errors from its sender, as on Nest's own transports.
    const context = new (this.handler.isEventHandler ? RealErrorContext : QueueContext)([this.name, call]);
    const reply = (): Promise<void> => this.host.around(context, () => this.reply(call, context, replier));
    // `reply` sends the listener's error and then throws it for the span, so this answers only for a hook that threw.
    if (this.answersRequests) await reply().catch(() => replier.fail(INTERNAL_ERROR));
    else replier.fail({ status: 'error', message: `"${this.name}" is an @EventPattern and gives no reply` });
    await replier.flushed();
    // An answered request ends here, whatever its call did: a snooze or a timeout must not run it again.
    request.decision = replier.isFinished ? Code.outcome.discarded : undefined;
  }

  private async reply(call: Call, context: QueueContext, replier: Replier): Promise<void> {
    try {
      const result = await this.invoke(call, context);
      if (isObservable(result)) return await this.stream(result, call.signal, replier);
      replier.next(result);
      replier.complete();
    } catch (error) {
      const isReal = context instanceof RealErrorContext;
      if (!(error instanceof Error) || error instanceof RpcException) replier.fail(asReply(error));
      else {
        replier.fail(
          isReal ? { status: 'error', name: error.name, message: messageOf(error) } : INTERNAL_ERROR,
        );
        this.host.report(new Error(`A request to "${this.name}" failed (${error.name})`, { cause: error }));
      }
      throw error;
    }
  }

  private stream(replies: Observable<unknown>, signal: AbortSignal, replier: Replier): Promise<void> {
    // Unsubscribing stops a stream but not a method, which keeps its slot until it is known to have returned.
    let hasReturned = !this.pipeline?.isIntercepted;
    return new Promise((resolve, reject) => {
      const stopIfAborted = (): void => {
        if (signal.aborted && hasReturned) void Promise.resolve().then(() => subscription.unsubscribe());
      };
      const subscription = replies.subscribe({
        next: (response) => {
          hasReturned = true;
          replier.next(response);
          stopIfAborted();
        },
        error: reject,
        complete: () => replier.complete(),
      });
      subscription.add(() => resolve());
      signal.addEventListener('abort', stopIfAborted);
      stopIfAborted();
    });
  }

  private refuse(fault: string): never {
    throw new TypeError(`The listener of "${this.name}" ${fault}`);
  }
}

function hasParent({ envelope }: Delivery): boolean {
  return envelope.extras?.parent !== undefined;
}

/** What Nest would send for an RpcException. A filter's own reply stays as it is. */
function asReply(error: unknown): unknown {
  if (!(error instanceof RpcException)) return error;
  const details = error.getError();
  return typeof details === 'object' ? details : { status: 'error', message: details };
}
