// What 100 queues with nothing to do cost, in the consumer and in Redis together.
import { setTimeout as sleep } from 'node:timers/promises';
import { spawnNode } from '../support/paybelt-process.js';
import { cpuSeconds } from '../support/processes.js';
import type { Bench } from './harness.js';

const QUEUES = Array.from({ length: 100 }, (_, index) => `idle-${index}`).join();
/** V8 compacts its heap once or twice in the first 20 s after a start. */
const SETTLING_MS = 25_000;
/** The kernel counts CPU time in steps of 10 ms. */
const WATCHED_SECONDS = 20;

async function idleCost(bench: Bench, name: string) {
  const redis = await bench.redis();
  const consumer = spawnNode('dist/test/bench/queue/consumer-process.js', [name, redis.url, QUEUES]);
  bench.defer(() => consumer.kill());
  await consumer.untilOutput(/listening/);
  await sleep(SETTLING_MS);
  const used = () => cpuSeconds(consumer.pid) + cpuSeconds(redis.pid);
  const before = used();
  await sleep(WATCHED_SECONDS * 1000);
  const percent = ((used() - before) / WATCHED_SECONDS) * 100;
  return { percent, connections: (await redis.command('CLIENT', 'LIST')).split('\n').length - 1 };
}

export default async function (bench: Bench) {
  const [paybelt, bullmq] = await Promise.all([idleCost(bench, 'paybelt'), idleCost(bench, 'bullmq')]);
  const report = (name: string, unit: string, figure: keyof typeof paybelt, limit: number) =>
    bench.report({
      name,
      unit,
      value: paybelt[figure],
      peer: { name: 'BullMQ', value: bullmq[figure] },
      target: `< ${limit}`,
      met: paybelt[figure] < limit,
    });
  report('100 idle queues, CPU', '% of a core', 'percent', 1);
  report('100 idle queues, connections', '', 'connections', 100);
}
