import { asError, DependencyDownError, PermanentError, QueueUnavailableError } from '../errors.js';
import type { Detail } from '../redis/settle.js';
import type { ListenerSettings } from './listener-options.js';

const MAX_LABEL_LENGTH = 200;
const MAX_TEXT_LENGTH = 4000;
const MAX_CAUSE_DEPTH = 3;

/** Nest's HttpException and RpcException keep their details behind these methods. */
interface Detailed {
  getStatus?(): number;
  getResponse?(): unknown;
  getError?(): unknown;
}

/** The fault is not the message's. That includes a follow-up that Redis could not take. */
export function isOutage(failure: unknown): boolean {
  return failure instanceof DependencyDownError || failure instanceof QueueUnavailableError;
}

export function retryOrBury(error: Error, attempt: number, { attempts, backoff }: ListenerSettings): Detail {
  const invalid = error instanceof PermanentError || (error as Detailed).getStatus?.() === 400;
  if (invalid || attempt >= attempts) return deadLetter(error);
  const longest = Math.min(backoff.max, backoff.first * 2 ** Math.min(attempt - 1, 40));
  return { retry: Math.ceil(longest * (1 - Math.random() / 2)) };
}

export function deadLetter(error: Error): { label: string; failure: string } {
  const message = messageOf(error).slice(0, MAX_TEXT_LENGTH);
  const general = message
    .replace(/(?<!\w)'[^']*'|"[^"]*"/g, '"…"')
    .replace(/[\w-]+/g, (word) => (/\d/.test(word) ? '#' : word));
  return {
    // Redis's JSON reader refuses half a surrogate pair.
    label: `${error.name}: ${general}`.slice(0, MAX_LABEL_LENGTH).toWellFormed(),
    failure: JSON.stringify({ name: error.name, message, stack: stackOf(error, MAX_CAUSE_DEPTH) }),
  };
}

function messageOf(error: Error & Detailed): string {
  const details = error.getResponse?.() ?? error.getError?.();
  if (typeof details !== 'object' || details === null) return String(error.message);
  const { message } = details as { message?: unknown };
  return Array.isArray(message) ? message.join('; ') : asError(details).message;
}

function stackOf(error: Error, depth: number): string | undefined {
  const stack = error.stack?.slice(0, MAX_TEXT_LENGTH);
  if (error.cause === undefined || depth === 0) return stack;
  const cause = asError(error.cause);
  return `${stack}\nCaused by: ${stackOf(cause, depth - 1) ?? cause.message}`;
}
