import { isKeyAlive } from '../../model/key-lifetime.js';
import type { Operation } from '../../model/operation.entity.js';
import type { CallEntry } from '../../model/timeline.js';

const MINUTE_MS = 60_000;
export const LONGEST_DELAY_MS = 15 * MINUTE_MS;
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

/**
 * `under_key` may be sent again only while the provider knows its key, `freely` is harmless to repeat, and `never` is
 * only checked. `watch` is an authorization, which is checked now and then in case it expires.
 */
export type ResendPolicy = 'under_key' | 'freely' | 'never' | 'watch';

/** What the runner knows of an open operation. Times are in milliseconds since 1970. */
export interface Progress {
  createdAt: number;
  /** Null if, as far as its row knows, it was never sent. */
  startedAt: number | null;
  acknowledgedAt: number | null;
  /** How long the payer has, if the payment says so. */
  expiresInMs?: number;
  doubt: Operation['doubt'];
  /** No processor has had its message before. */
  isFirstDelivery: boolean;
  resendPolicy: ResendPolicy;
  /** The call that was just made, in this turn. */
  last?: { action: 'send' | 'check'; outcome: CallEntry['outcome']; wasLimited?: boolean };
}

export type Step =
  | { action: 'send'; startedAt: number }
  | { action: 'check' }
  | { action: 'wait'; delayMs: number }
  | { action: 'review'; cause: 'overdue' | 'maybe_sent' };

/** The never-twice protocol: what an open operation does next. */
export function nextStep(progress: Progress, timing: Timing, now: number): Step {
  const { last, resendPolicy, startedAt } = progress;
  if (!last) {
    const sendsAtOnce =
      resendPolicy === 'freely' || (resendPolicy === 'under_key' && isSurelyFirst(progress, timing, now));
    return sendsAtOnce ? { action: 'send', startedAt: startedAt ?? now } : { action: 'check' };
  }
  if (last.wasLimited) return { action: 'wait', delayMs: RATE_LIMIT_DELAY_MS };
  if (resendPolicy === 'watch') return { action: 'wait', delayMs: AUTHORIZATION_CHECK_MS };

  const wait: Step = { action: 'wait', delayMs: delayOf(progress, timing, now) };
  // Wrong credentials are no fact about this operation, so they must not end it.
  if (last.outcome === 'unavailable' || (last.action === 'send' && resendPolicy !== 'freely')) return wait;
  const firstSend =
    resendPolicy === 'under_key' && startedAt === null ? afterFirstCheck(progress, timing, now) : undefined;
  if (firstSend) return firstSend;
  if (now >= deadlineOf(progress, timing)) return { action: 'review', cause: 'overdue' };
  const mayResend = resendPolicy === 'under_key' && startedAt !== null && isKeyAlive(startedAt, timing, now);
  return mayResend && last.outcome === 'never_received' ? { action: 'send', startedAt } : wait;
}

/**
 * A row that says "never sent" may come from a backup that was taken before it was sent. It is believed only while
 * the provider's key would make a repeat harmless, or while it is too young for that to have happened.
 */
function isSurelyFirst(
  { startedAt, createdAt, doubt, isFirstDelivery }: Progress,
  timing: Timing,
  now: number,
): boolean {
  if (startedAt !== null || doubt !== null) return false;
  return isKeyAlive(createdAt, timing, now) || (isFirstDelivery && now - createdAt < FRESH_MS);
}

function afterFirstCheck(
  { createdAt, doubt, last }: Progress,
  timing: Timing,
  now: number,
): Step | undefined {
  const isUnsent = last!.outcome === 'never_received';
  if (doubt !== 'restored') return isUnsent ? { action: 'send', startedAt: now } : undefined;
  if (isKeyAlive(createdAt, timing, now)) {
    return isUnsent || last!.outcome === 'unknown' ? { action: 'send', startedAt: createdAt } : undefined;
  }
  if (!isUnsent) return undefined;
  const isFreshWithoutKeys = timing.keyLifetimeMs === 0 && now - createdAt < FRESH_MS;
  // A provider that has forgotten the key may have forgotten the request with it.
  return isFreshWithoutKeys ? { action: 'send', startedAt: now } : { action: 'review', cause: 'maybe_sent' };
}

function deadlineOf(
  { last, startedAt, createdAt, acknowledgedAt, expiresInMs }: Progress,
  timing: Timing,
): number {
  const start = startedAt ?? createdAt;
  if (last!.outcome === 'processing') return start + timing.reviewProcessingAfterMs;
  if (last!.outcome === 'requires_action') return start + (expiresInMs ?? timing.reviewAfterMs);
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
