/** Waits in milliseconds. The wait doubles with each attempt, from `first` up to `max`. */
export interface Backoff {
  first: number;
  max: number;
}

/**
 * How long to wait after the given attempt, counted from 1. `jitter` is the largest share of the wait that is
 * taken off at random, so that things which failed together do not all come back together.
 */
export function backoffDelay(attempt: number, { first, max }: Backoff, jitter = 0): number {
  // The exponent is capped because 0 times Infinity is not a number.
  const longest = Math.min(max, first * 2 ** Math.min(Math.max(0, attempt - 1), 60));
  return Math.ceil(longest * (1 - Math.random() * jitter));
}
