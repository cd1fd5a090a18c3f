import { isKeyAlive } from '../../model/key-lifetime.js';
import type { OperationMessage } from '#topology';
import type { CallEntry } from '../../model/timeline.js';

const MINUTE_MS = 60_000;
const LONGEST_DELAY_MS = 15 * MINUTE_MS;
const AUTHORIZATION_CHECK_MS = 12 * 60 * MINUTE_MS;
const RATE_LIMIT_DELAY_MS = 1000;
/** No backup is taken and restored this quickly, so a younger operation cannot have come from one. */
const FRESH_MS = 5 * MINUTE_MS;

export interface Timing {
  timeoutMs: number;
  firstDelayMs: number;
  keyLifetimeMs: number;
  /** How long an outcome may stay unknown. */
  reviewAfterMs: number;
  /** How long the provider may say that it is in progress. */
  reviewProcessingAfterMs: number;
}

/** What the runner knows of an open operation. Times are in milliseconds since 1970. */
export interface Progress {
  createdAt: number;
  /** Null if, as far as its row knows, it was never sent. */
  startedAt: number | null;
  acknowledgedAt: number | null;
  origin: OperationMessage['origin'] | 'new' | 'redelivered';
  /**
   * `once` is sent under a key, `repeatedly` is harmless to repeat, and `never` is only checked. `authorized` is a
   * charge that has been made, and is checked now and then in case its reservation expires.
   */
  sending: 'once' | 'repeatedly' | 'never' | 'authorized';
  /** The call that was just made, in this delivery of its message. */
  last?: { action: 'send' | 'check'; outcome: CallEntry['outcome'] };
}

export type Step =
  | { action: 'send'; startedAt: number }
  | { action: 'check' }
  | { action: 'wait'; delayMs: number }
  | { action: 'review'; cause: 'overdue' | 'maybe_sent' };

/** The never-twice protocol: what an open operation does next. */
export function nextStep(progress: Progress, timing: Timing, now: number): Step {
  const { last, sending, startedAt } = progress;
  if (!last) {
    const sendsAtOnce =
      sending === 'repeatedly' || (sending === 'once' && isSurelyFirst(progress, timing, now));
    return sendsAtOnce ? { action: 'send', startedAt: startedAt ?? now } : { action: 'check' };
  }
  if (last.outcome === 'rate_limited') return { action: 'wait', delayMs: RATE_LIMIT_DELAY_MS };
  if (sending === 'authorized') return { action: 'wait', delayMs: AUTHORIZATION_CHECK_MS };

  const wait: Step = { action: 'wait', delayMs: delayOf(progress, timing, now) };
  // Wrong credentials are no fact about this operation, so they must not end it.
  if (last.outcome === 'unavailable' || (last.action === 'send' && sending !== 'repeatedly')) return wait;
  const firstSend =
    sending === 'once' && startedAt === null ? afterFirstCheck(progress, timing, now) : undefined;
  if (firstSend) return firstSend;
  if (now >= deadlineOf(progress, timing)) return { action: 'review', cause: 'overdue' };
  const mayResend = sending === 'once' && startedAt !== null && isKeyAlive(startedAt, timing, now);
  return mayResend && last.outcome === 'never_received' ? { action: 'send', startedAt } : wait;
}

/**
 * A row that says "never sent" may come from a backup that was taken before it was sent. It is believed only while
 * the provider's key would make a repeat harmless, or while it is too young for that to have happened.
 */
function isSurelyFirst({ startedAt, createdAt, origin }: Progress, timing: Timing, now: number): boolean {
  if (startedAt !== null || origin === 'rebuilt' || origin === 'resent') return false;
  return isKeyAlive(createdAt, timing, now) || (origin === 'new' && now - createdAt < FRESH_MS);
}

function afterFirstCheck(
  { createdAt, origin, last }: Progress,
  timing: Timing,
  now: number,
): Step | undefined {
  const isUnsent = last!.outcome === 'never_received';
  if (origin !== 'rebuilt') return isUnsent ? { action: 'send', startedAt: now } : undefined;
  if (isKeyAlive(createdAt, timing, now)) {
    return isUnsent || last!.outcome === 'unknown' ? { action: 'send', startedAt: createdAt } : undefined;
  }
  if (!isUnsent) return undefined;
  const isFreshWithoutKeys = timing.keyLifetimeMs === 0 && now - createdAt < FRESH_MS;
  // A provider that has forgotten the key may have forgotten the request with it.
  return isFreshWithoutKeys ? { action: 'send', startedAt: now } : { action: 'review', cause: 'maybe_sent' };
}

function deadlineOf({ last, startedAt, createdAt, acknowledgedAt }: Progress, timing: Timing): number {
  const start = startedAt ?? createdAt;
  if (last!.outcome === 'processing') return start + timing.reviewProcessingAfterMs;
  if (last!.outcome === 'requires_action') return start + timing.reviewAfterMs;
  return Math.max(acknowledgedAt ?? start, startedAt ?? -Infinity) + timing.reviewAfterMs;
}

/** Waiting as long as the operation is old doubles the delay each time. The last check falls on the deadline. */
function delayOf(progress: Progress, timing: Timing, now: number): number {
  const age = Math.max(0, now - (progress.startedAt ?? progress.createdAt));
  const outcome = progress.last!.outcome;
  const longest = outcome === 'processing' ? Math.max(LONGEST_DELAY_MS, age / 10) : LONGEST_DELAY_MS;
  const untilDeadline = outcome === 'unavailable' ? Infinity : deadlineOf(progress, timing) - now;
  return Math.max(timing.firstDelayMs, Math.min(timing.firstDelayMs + age, longest, untilDeadline));
}
