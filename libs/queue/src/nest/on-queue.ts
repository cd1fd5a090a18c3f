import { Ctx, EventPattern, Payload } from '@nestjs/microservices';
import type { Observable } from 'rxjs';
import type { QueueDefinition } from './definition.js';
import { type ListenerOptions, TYPED_LISTENER } from './extras.js';
import { parametersOf } from './nest-metadata.js';
import { HAS_LISTENERS } from './provider-listeners.js';
import { REDIS_QUEUE } from './transport-id.js';

// A listener that snoozes or fails a message has no result, so it may return undefined.
type Returned<Result> = Result | undefined | Promise<Result | undefined> | Observable<Result | undefined>;

/** Compiles only on a method that takes this payload and returns this result. */
export type ListenerDecorator<Data, Return> = <Method extends (data: Data, ...rest: never[]) => Return>(
  target: object,
  key: string | symbol,
  descriptor: TypedPropertyDescriptor<Method>,
) => void;

/**
 * `@EventPattern` with the types of a queue's definition, for a controller or a provider.
 * Parameters without a decorator get the payload
 * (first) and the `QueueContext` (second). A listener without `batch` also answers `send`.
 */
export function OnQueue<Data, Result>(
  queue: QueueDefinition<Data, Result>,
  options: ListenerOptions & { batch: number },
): ListenerDecorator<Data[], Returned<Result[] | void>>;
export function OnQueue<Data, Result>(
  queue: QueueDefinition<Data, Result>,
  options?: ListenerOptions,
): ListenerDecorator<Data, Returned<Result>>;
export function OnQueue(queue: QueueDefinition, options: ListenerOptions = {}): unknown {
  const decorator: MethodDecorator = (target, key, descriptor) => {
    Reflect.defineMetadata(HAS_LISTENERS, true, target);
    const decorated = parametersOf(target, key).map(({ index }) => index);
    const { length } = descriptor.value as () => unknown;
    if (length > 0 && !decorated.includes(0)) Payload()(target, key, 0);
    if (length > 1 && !decorated.includes(1)) Ctx()(target, key, 1);
    EventPattern<string>(queue.name, REDIS_QUEUE, { ...options, [TYPED_LISTENER]: true })(
      target,
      key,
      descriptor,
    );
  };
  return decorator;
}
