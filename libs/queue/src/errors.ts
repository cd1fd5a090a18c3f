import { inspect } from 'node:util';
import { MAX_DELAY_MS } from './options.js';

/** Redis did not confirm in time. The operation may or may not have happened; repeat it under the same id. */
export class QueueUnavailableError extends Error {
  override name = 'QueueUnavailableError';
}

/** Redis is near its memory limit and took nothing. Listeners keep draining, so this passes. */
export class QueueFullError extends QueueUnavailableError {
  override name = 'QueueFullError';
}

/** The server or the URL is set up in a way that waiting cannot mend. */
export class RedisRefusedError extends Error {
  override name = 'RedisRefusedError';
}

export class MessageTooLargeError extends Error {
  override name = 'MessageTooLargeError';

  constructor(bytes: number, limit: number) {
    super(`The message has ${bytes} bytes; the limit (maxMessageBytes) is ${limit}`);
  }
}

/** The id is already known with another fingerprint. `index` is the message's place in the call. */
export class IdConflictError extends Error {
  override name = 'IdConflictError';

  constructor(
    readonly id: string,
    readonly index: number,
  ) {
    super(`The id "${id}" already belongs to a message with another fingerprint`);
  }
}

export class ReplyTimeoutError extends Error {
  override name = 'ReplyTimeoutError';
}

/** An error that a listener had, perhaps in another process. It has that error's name and message, and a reply's other fields. */
export class RemoteError extends Error {
  constructor(reported: unknown) {
    super(typeof reported === 'object' ? asError(reported).message : String(reported as string));
    if (typeof reported !== 'object') return;
    // The fields stay enumerable, so that JSON.stringify shows the reply as it came.
    for (const [field, value] of Object.entries(reported ?? {})) {
      Object.defineProperty(this, field, { value, enumerable: true, writable: true, configurable: true });
    }
  }
}

// A field of the class would be enumerable, and would show in the JSON of a reply that had no name.
RemoteError.prototype.name = 'RemoteError';

export class HandlerTimeoutError extends Error {
  override name = 'HandlerTimeoutError';
}

/** Thrown by a listener: trying again cannot help, so the message becomes a dead letter at once. */
export class PermanentError extends Error {
  override name = 'PermanentError';
  /** Its dead letter is kept only within the share of Redis that other clients' invalid pushes have. */
  readonly junk: boolean;

  constructor(message?: string, options?: { cause?: unknown; junk?: boolean }) {
    super(message, options);
    this.junk = options?.junk ?? false;
  }
}

/** Thrown by a listener: the fault is not the message's, so it goes back without using an attempt. */
export class DependencyDownError extends Error {
  override name = 'DependencyDownError';
}

/** Thrown by a listener: the whole queue, or the message's group, rests for this long in every process. No attempt is used. */
export class RetryAfterError extends Error {
  override name = 'RetryAfterError';
  readonly scope: 'queue' | 'group';

  constructor(
    readonly ms: number,
    options?: { cause?: unknown; scope?: 'queue' | 'group' },
  ) {
    super(`The ${options?.scope ?? 'queue'} rests for ${ms} ms`, options);
    this.scope = options?.scope ?? 'queue';
    if (!(ms >= 0 && ms <= MAX_DELAY_MS))
      throw new RangeError(`RetryAfterError needs milliseconds, not ${ms}`);
    if (!['queue', 'group'].includes(this.scope)) throw new TypeError("A rest's scope is queue or group");
  }
}

/** The job was never enqueued, has no id of the producer's and is not tracked, or has been forgotten. */
export class JobNotFoundError extends Error {
  override name = 'JobNotFoundError';

  constructor(queue: string, id: string) {
    super(
      `The queue "${queue}" has no job "${id}". A job needs an id or a tracked queue, and is kept for a limited time`,
    );
  }
}

export class JobCanceledError extends Error {
  override name = 'JobCanceledError';
}

/** `waitFor` has given up. The job goes on. */
export class WaitTimeoutError extends Error {
  override name = 'WaitTimeoutError';
}

/** `unbind` was given a queue that is not subscribed to that exchange. */
export class NotBoundError extends Error {
  override name = 'NotBoundError';

  constructor(exchange: string, queue: string) {
    super(`The queue "${queue}" is not bound to the exchange "${exchange}"`);
  }
}

export function asError(thrown: unknown): Error {
  if (thrown instanceof Error) return thrown;
  // An error from another realm (a VM context, Jest) or a plain object that a filter made.
  const { name, message, stack } = Object(thrown) as Partial<Error>;
  const text = typeof thrown === 'string' ? thrown : inspect(thrown, { breakLength: Infinity });
  return Object.assign(new Error(typeof message === 'string' ? message : text), {
    name: typeof name === 'string' ? name : 'Error',
    stack,
  });
}
