import { DISABLE_AFTER_MS, retryDelay } from './retry-schedule.js';

const HOUR = 3_600_000;

function expectJittered(delay: number | undefined, least: number) {
  expect(delay).toBeGreaterThanOrEqual(least);
  expect(delay).toBeLessThanOrEqual(least * 1.1 + 1);
}

describe('the retry schedule', () => {
  it("is the spec's, and outlasts the time after which an endpoint is disabled", () => {
    const seconds = [5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400];
    const delays = seconds.map((_, index) => retryDelay(index + 1)!);
    delays.forEach((delay, index) => expectJittered(delay, seconds[index] * 1000));
    expect(retryDelay(10)).toBeUndefined();
    expect(delays.reduce((sum, delay) => sum + delay)).toBeGreaterThan(DISABLE_AFTER_MS);
  });

  it('spreads retries', () => {
    expect(new Set(Array.from({ length: 100 }, () => retryDelay(2))).size).toBeGreaterThan(50);
  });

  it.each([
    ['120', 120_000],
    ['Thu, 01 Jan 1970 01:00:00 GMT', HOUR],
    ['999999999999999999999', 24 * HOUR],
    ['0', 5000],
    ['soon', 5000],
  ])('follows Retry-After: %s', (retryAfter, least) => expectJittered(retryDelay(1, retryAfter, 0), least));
});
