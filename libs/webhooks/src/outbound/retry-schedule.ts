const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;

/** The example schedule of the Standard Webhooks spec: ten attempts in 75 hours. */
const DELAYS = [5 * SECOND, 5 * MINUTE, 30 * MINUTE, ...[2, 5, 10, 14, 20, 24].map((hours) => hours * HOUR)];
const JITTER = 0.1;
const LONGEST_RETRY_AFTER = 24 * HOUR;

/** Shorter than the schedule, so an endpoint that is down is disabled by a delivery's last attempt at the latest. */
export const DISABLE_AFTER_MS = 72 * HOUR;

/** Milliseconds until the next attempt, or undefined when none is left. Retry-After can only lengthen it. */
export function retryDelay(failures: number, retryAfter?: string, now = Date.now()): number | undefined {
  if (failures > DELAYS.length) return undefined;
  const asked = retryAfterMs(retryAfter, now);
  return Math.ceil(Math.max(DELAYS[failures - 1], asked) * (1 + JITTER * Math.random()));
}

/** The wait that a Retry-After header asks for, in seconds or as a date. */
export function retryAfterMs(text = '', now = Date.now()): number {
  const delay = /^\s*\d+(\.\d+)?\s*$/.test(text) ? Number(text) * SECOND : Date.parse(text) - now;
  return delay > 0 ? Math.min(delay, LONGEST_RETRY_AFTER) : 0;
}
