import { allowedRate, isPaused, type Throttle, throttleAfter } from './throttle.js';

const NONE: Throttle = { paused_until: null, rate_limit: null };

/** An endless backlog for an hour, second by second. */
function simulate(limit: number, waitMs: number) {
  let [throttle, accepted, refusals] = [NONE, 0, 0];
  for (let now = 0; now < 3_600_000; now += 1000) {
    if (isPaused(throttle, now)) continue;
    const rate = allowedRate(throttle, now);
    accepted += Math.min(rate, limit);
    if (rate <= limit) continue;
    refusals++;
    throttle = throttleAfter(throttle, { waitMs, acceptedPerSecond: limit }, now);
  }
  return { share: accepted / (limit * 3600), refusals };
}

describe('the throttle', () => {
  it.each([
    [20, 30_000, 0.6],
    [20, 0, 0.9],
    [1, 0, 0.9],
    [500, 1000, 0.9],
  ])(
    'uses most of a limit of %d a second, with pauses of %d ms, and is seldom refused',
    (limit, waitMs, least) => {
      const { share, refusals } = simulate(limit, waitMs);
      expect(share).toBeGreaterThan(least);
      expect(refusals).toBeLessThan(70);
    },
  );

  it('is not lowered again by the late answers of one burst', () => {
    const first = throttleAfter(NONE, { waitMs: 30_000, acceptedPerSecond: 20 }, 0);
    expect(throttleAfter(first, { waitMs: 0, acceptedPerSecond: 0 }, 100)).toEqual(first);
  });

  it('only pauses for a 503', () => {
    expect(throttleAfter(NONE, { waitMs: 5000 }, 0)).toEqual({
      paused_until: new Date(5000),
      rate_limit: null,
    });
  });
});
