import {
  asError,
  DependencyDownError,
  PermanentError,
  QueueUnavailableError,
  RetryAfterError,
} from '../errors.js';
import { resolveBackoff } from '../record.js';
import { CUT_MARK } from '../redis/dead-letters.js';
import type { Envelope } from '../redis/envelope.js';
import type { Detail, Failure } from '../redis/settle.js';
import { backoffDelay } from './backoff.js';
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

/** Whether the message goes back as it is, with no attempt used. */
export function usesNoAttempt(failure: unknown): boolean {
  return isOutage(failure) || failure instanceof RetryAfterError;
}

/** Trying again cannot help. */
export function isPermanent(error: Error): boolean {
  return error instanceof PermanentError || (error as Detailed).getStatus?.() === 400;
}

export function retryOrDeadLetter(error: Error, envelope: Envelope, settings: ListenerSettings): Detail {
  const { attempts = settings.attempts, backoff: ownBackoff } = envelope.extras ?? {};
  const attempt = envelope.attempts + 1;
  const junk = envelope.isForeign || (error instanceof PermanentError && error.junk);
  if (isPermanent(error)) return { ...describeFailure(error), junk };
  if (attempt >= attempts) return describeFailure(error);
  const backoff = ownBackoff === undefined ? settings.backoff : resolveBackoff(ownBackoff);
  // A whole backlog may be waiting for a retry, so the stack is kept only with the dead letter.
  const { failure } = describeFailure(error, false);
  return { retry: backoffDelay(attempt, backoff, backoff.jitter), failure };
}

export function describeFailure(error: Error, withStack = true): Failure {
  let cut: true | undefined;
  const shorten = (text: string): string => {
    if (text.length > MAX_TEXT_LENGTH) cut = true;
    return text.slice(0, MAX_TEXT_LENGTH);
  };
  const message = shorten(messageOf(error));
  const stack = withStack ? stacksOf(error).map(shorten).join('\nCaused by: ') || undefined : undefined;
  const general = message
    .replace(/(?<!\w)'[^']*'|"[^"]*"/g, '"…"')
    .replace(/[\w-]+/g, (word) => (/\d/.test(word) ? '#' : word));
  const label = `${error.name}: ${general}`;
  return {
    // Redis's JSON reader refuses half a surrogate pair.
    label: (label.length > MAX_LABEL_LENGTH
      ? label.slice(0, MAX_LABEL_LENGTH) + CUT_MARK
      : label
    ).toWellFormed(),
    failure: JSON.stringify({ name: error.name, message, stack, cut }),
  };
}

export function droppedLettersWarning(queue: string): string {
  return (
    `The dead letters of "${queue}" have used up their share of Redis, so invalid pushes are no longer kept. ` +
    'Discard its dead letters, and mend the client that pushes them'
  );
}

export function messageOf(error: Error & Detailed): string {
  const details = error.getResponse?.() ?? error.getError?.();
  if (typeof details !== 'object' || details === null) return String(error.message);
  const { message } = details as { message?: unknown };
  return Array.isArray(message) ? message.join('; ') : asError(details).message;
}

/** The error's stack, and then those of its causes. */
function stacksOf(error: Error): string[] {
  const stacks = [error.stack ?? ''];
  for (let last = error; last.cause !== undefined && stacks.length <= MAX_CAUSE_DEPTH;) {
    last = asError(last.cause);
    stacks.push(last.stack ?? last.message);
  }
  return stacks;
}
