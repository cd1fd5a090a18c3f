const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;

/** The example schedule of the Standard Webhooks spec: ten attempts in 75 hours. */
const DELAYS = [5 * SECOND, 5 * MINUTE, 30 * MINUTE, ...[2, 5, 10, 14, 20, 24].map((hours) => hours * HOUR)];
const JITTER = 0.1;
const LONGEST_RETRY_AFTER = 24 * HOUR;

/** Shorter than the schedule, so an endpoint that is down is disabled before a delivery runs out of attempts. */
export const DISABLE_AFTER_HOURS = 72;

/** Milliseconds until the next attempt, or undefined when none is left. Retry-After can only lengthen it. */
export function retryDelay(failures: number, retryAfter?: string, now = Date.now()): number | undefined {
  if (failures > DELAYS.length) return undefined;
  const asked = Math.min(parseRetryAfter(retryAfter, now), LONGEST_RETRY_AFTER);
  return Math.ceil(Math.max(DELAYS[failures - 1], asked) * (1 + JITTER * Math.random()));
}

function parseRetryAfter(text = '', now: number): number {
  const delay = /^\s*\d+(\.\d+)?\s*$/.test(text) ? Number(text) * SECOND : Date.parse(text) - now;
  return delay > 0 ? delay : 0;
}
