// How late delayed messages come, with few and with many others waiting.
import type { Bench } from './harness.js';
import { bee, bullmq, type Contender, CONTENDERS, paybelt } from './queue/contenders.js';
import { lateness, PROBES } from './queue/lateness.js';
import { fill } from './queue/load.js';
import { benchRedis, CONCURRENCIES, tune, WORKER_CHOICES } from './queue/race.js';

/** At this low rate, V8 goes on compiling for about twelve seconds. */
const WARM_UP_RUNS = 5;
const DAY_MS = 86_400_000;

export default async function (bench: Bench) {
  const redis = await benchRedis(bench);
  const punctuality = async (peer: Contender) =>
    1000 / (await lateness(peer, redis.url, 'sweep', PROBES / 4)).p99;
  const peers = {
    bullmq: bullmq(await tune(bench, WORKER_CHOICES, (settings) => punctuality(bullmq(settings)))),
    bee: bee(await tune(bench, CONCURRENCIES, (settings) => punctuality(bee(settings)))),
  };
  // A sweep warms up only the peers. V8 compiles on threads that would otherwise take Redis's core from a measured run.
  for (const contender of [paybelt, peers.bullmq, peers.bee]) {
    for (let run = 0; run < WARM_UP_RUNS; run++) await lateness(contender, redis.url, 'warm-up');
  }
  for (const waiting of [10_000, bench.duration * 100_000]) {
    const queue = `waiting-${waiting}`;
    for (const contender of Object.values(CONTENDERS)) {
      const producer = await contender.producer(redis.url, queue);
      await fill(producer, waiting, { delay: DAY_MS });
      await producer.close();
    }
    const figures = await bench.compare({
      paybelt: () => lateness(paybelt, redis.url, queue),
      bullmq: () => lateness(peers.bullmq, redis.url, queue),
      bee: () => lateness(peers.bee, redis.url, queue),
    });
    for (const peer of ['bullmq', 'bee'] as const) {
      bench.report({
        name: `Lateness, p99, ${waiting.toLocaleString('en-US')} waiting`,
        unit: 'ms',
        value: figures.paybelt.p99,
        peer: { name: peers[peer].name, value: figures[peer].p99 },
        target: '≤ 4 ms, none early',
        met: figures.paybelt.p99 <= 4 && figures.paybelt.earliest >= 0,
      });
    }
  }
}
