import type { Endpoint } from '../storage/entities.js';

const MINUTE = 60_000;
const LIMIT_LASTS_MS = 15 * MINUTE;
const SHORTEST_PAUSE_MS = 1000;
const SAFETY_FACTOR = 0.9;
/** One 429 on a quiet endpoint says little about its limit, so the first estimate is no lower than this. */
const LOWEST_FIRST_RATE = 5;
const LOWEST_RATE = 0.1;

export type Throttle = Pick<Endpoint, 'paused_until' | 'rate_limit'>;

/** A receiver's request to slow down: a 429, or a 503 with Retry-After. */
export interface SlowDown {
  waitMs: number;
  /** After a 429: how many calls the receiver took in the second before it. */
  acceptedPerSecond?: number;
}

/**
 * Calls a second. Like TCP's CUBIC, the limit stays near its last value at first and then rises ever faster:
 * by a tenth after one minute, and a hundredfold after ten.
 */
export function allowedRate({ paused_until, rate_limit }: Throttle, now: number): number {
  const elapsed = Math.max(0, now - (paused_until?.getTime() ?? 0));
  if (rate_limit === null || elapsed > LIMIT_LASTS_MS) return Infinity;
  return rate_limit * (1 + 0.1 * (elapsed / MINUTE) ** 3);
}

export function isPaused({ paused_until }: Throttle, now: number): boolean {
  return paused_until !== null && paused_until.getTime() > now;
}

export function throttleAfter(
  throttle: Throttle,
  { waitMs, acceptedPerSecond }: SlowDown,
  now: number,
): Throttle {
  const resumeAt = Math.max(now + Math.max(waitMs, SHORTEST_PAUSE_MS), throttle.paused_until?.getTime() ?? 0);
  let rate = allowedRate(throttle, now);
  // The late answers to calls of the same burst must not lower the rate again.
  if (acceptedPerSecond !== undefined && !isPaused(throttle, now)) {
    const floor = rate === Infinity ? LOWEST_FIRST_RATE : Math.max(LOWEST_RATE, rate / 2);
    rate = Math.max(floor, SAFETY_FACTOR * Math.min(rate, acceptedPerSecond));
  }
  return { paused_until: new Date(resumeAt), rate_limit: rate === Infinity ? null : rate };
}
