import type { PrivateRedis } from '../../support/servers.js';
import type { Bench } from '../harness.js';
import { bullmq, type PeerSettings, USUAL_SETTINGS } from './contenders.js';
import { enqueueThenDrain, type Feature, measureEnqueue } from './load.js';

type Choices = { [Name in keyof PeerSettings]?: PeerSettings[Name][] };

export const CONCURRENCIES: Choices = { concurrency: [1, 10, 30, 100, 300, 1000] };
export const WORKER_CHOICES: Choices = { ...CONCURRENCIES, workerPipelining: [true, false] };
export const PRODUCER_CHOICES: Choices = { producerPipelining: [true, false] };
/** A sweep's runs are this much shorter than the measured ones. */
export const SWEEP_SHARE = 0.2;

export function benchRedis(bench: Bench) {
  return bench.redis({ maxMemory: '4gb', args: ['--auto-aof-rewrite-percentage', '0'] });
}

/** Finds the peer's settings with the highest score, one setting after another. */
export async function tune(
  bench: Bench,
  choices: Choices,
  score: (settings: PeerSettings) => Promise<number>,
  start = USUAL_SETTINGS,
) {
  let best = start;
  if (!bench.tunesPeers) return best;
  // The first run would otherwise pay for compiling the peer's code.
  await score(best);
  for (const [name, values] of Object.entries(choices)) {
    best = await bench.sweep(
      values.map((value) => ({ ...best, [name]: value })),
      score,
    );
  }
  return best;
}

export function reportAtLeast(
  bench: Bench,
  times: number,
  name: string,
  value: number,
  peer: string,
  peerValue: number,
) {
  bench.report({
    name,
    unit: '/s',
    value,
    peer: { name: peer, value: peerValue },
    target: `≥ ${times}x`,
    met: value >= times * peerValue,
  });
}

/** Compares Paybelt with BullMQ at its best settings. Each gives its rate for so many items. */
export async function raceBullmq(
  bench: Bench,
  { name, times, count }: { name: string; times: number; count: number },
  ours: (count: number) => Promise<number>,
  theirs: (count: number, settings: PeerSettings) => Promise<number>,
) {
  const best = await tune(bench, { ...WORKER_CHOICES, ...PRODUCER_CHOICES }, (settings) =>
    theirs(Math.ceil(count * SWEEP_SHARE), settings),
  );
  const rates = await bench.compareWarm({ paybelt: () => ours(count), bullmq: () => theirs(count, best) });
  reportAtLeast(bench, times, name, rates.paybelt, 'BullMQ', rates.bullmq);
}

/** BullMQ's best settings for filling a queue, and for draining it afterwards. */
export async function tuneBullmq(bench: Bench, redis: PrivateRedis, count: number, feature?: Feature) {
  const forEnqueue = await tune(
    bench,
    PRODUCER_CHOICES,
    async (settings) => (await measureEnqueue(bullmq(settings), redis, count, feature)).enqueue,
  );
  return tune(
    bench,
    WORKER_CHOICES,
    async (settings) => (await enqueueThenDrain(bullmq(settings), redis, count, feature)).drain,
    forEnqueue,
  );
}
