import { PaybeltError } from '../errors.js';

export interface ErrorDescription {
  name: string;
  code?: string;
  message?: string;
  at?: string[];
  cause?: ErrorDescription;
}

// The message of any other foreign error may quote its input: a SQL error its row, a JSON error its text, an SDK its key.
const WORDED_WITHOUT_INPUT = new Set([
  'DependencyDownError',
  'HandlerTimeoutError',
  'MessageTooLargeError',
  'QueueFullError',
  'QueueUnavailableError',
  'RangeError',
  'RedisRefusedError',
  'ReferenceError',
  'ReplyTimeoutError',
  'RetryAfterError',
  'TypeError',
]);
const MAX_FRAMES = 8;
const MAX_CAUSES = 3;

export function isError(value: unknown): value is Error {
  const { message, stack } = Object(value) as Partial<Error>;
  return typeof message === 'string' && typeof stack === 'string';
}

/** What may be logged of an error: its class, its code, where it was thrown, and a message known to be safe. */
export function describeError(error: Error, depth = 0): ErrorDescription {
  const { code, syscall } = error as NodeJS.ErrnoException;
  // Node's own TypeErrors, which have a code, show the value that they received.
  const isSafe =
    error instanceof PaybeltError
      ? !error.quotesInput
      : syscall !== undefined || (WORDED_WITHOUT_INPUT.has(error.name) && code === undefined);
  return {
    name: error.name,
    code: typeof code === 'string' ? code : undefined,
    message: isSafe ? error.message : undefined,
    at: framesOf(error.stack ?? '', error.message),
    cause: isError(error.cause) && depth < MAX_CAUSES ? describeError(error.cause, depth + 1) : undefined,
  };
}

export function framesOf(stack: string, message: string): string[] {
  const lines = stack.replace(message, '').match(/(?<=^ +at ).+:\d+\)?$/gm);
  return lines?.slice(0, MAX_FRAMES) ?? [];
}
