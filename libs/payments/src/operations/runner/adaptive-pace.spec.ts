import { AdaptivePace } from './adaptive-pace.js';

/** Replicas with an endless backlog, against a provider that counts requests in each second. Time is simulated. */
function simulate(limitAt: (second: number) => number, replicas: number, latencyMs: number, seconds: number) {
  const paces = Array.from({ length: replicas }, () => ({ pace: new AdaptivePace(), running: 0 }));
  const answers = new Map<number, (() => void)[]>();
  const accepted = Array(seconds).fill(0);
  let limited = 0;
  for (let now = 0; now < seconds * 1000; now += 5) {
    answers.get(now)?.forEach((answer) => answer());
    const second = Math.floor(now / 1000);
    for (const replica of paces) {
      while (replica.running < 100 && replica.pace.tryStart(now) === 0) {
        const isLimited = accepted[second] >= limitAt(second);
        if (isLimited) limited++;
        else accepted[second]++;
        replica.running++;
        const at = now + (isLimited ? 20 : latencyMs);
        answers.set(at, [
          ...(answers.get(at) ?? []),
          () => (replica.running--, replica.pace.record(isLimited, now)),
        ]);
      }
    }
  }
  return { accepted, limited };
}

const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b);

it.each([
  [3, 1, 20],
  [25, 1, 20],
  [25, 1, 900],
  [25, 4, 300],
  [100, 2, 1500],
  [1000, 3, 50],
])(
  'uses 90%% of a limit of %d a second, from %d replicas with answers after %d ms',
  (limit, replicas, latency) => {
    const { accepted, limited } = simulate(() => limit, replicas, latency, 40);
    expect(sum(accepted)).toBeGreaterThanOrEqual(0.9 * limit * 40);
    expect(limited).toBeLessThan((0.2 * limit + 2 * replicas) * 40 + 100 * replicas);
  },
);

it('finds out within seconds that the limit was raised', () => {
  const { accepted } = simulate((second) => (second < 10 ? 25 : 500), 1, 20, 30);
  expect(sum(accepted.slice(20))).toBeGreaterThanOrEqual(0.9 * 5000);
});
