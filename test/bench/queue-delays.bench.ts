// How late delayed messages come, with few and with many others waiting.
import { setTimeout as sleep } from 'node:timers/promises';
import type { PrivateRedis } from '../support/servers.js';
import type { Bench } from './harness.js';
import { type Contender, CONTENDERS } from './queue/contenders.js';
import { arrivals, fill, payment, percentile, preciseNow } from './queue/load.js';

const PROBES = 2000;
const DAY_MS = 86_400_000;

async function lateness(contender: Contender, { url }: PrivateRedis, queue: string) {
  const [producer, arriving, samples] = [
    await contender.producer(url, queue),
    arrivals(PROBES),
    [] as number[],
  ];
  const consumer = await contender.consumer(url, queue, (probe) => {
    samples.push(preciseNow() - probe.due);
    arriving.note(probe);
  });
  for (let n = 0; n < PROBES; n++) {
    const delay = 200 + ((n * 7919) % 800);
    await producer.add({ ...payment(n), due: preciseNow() + delay }, delay);
    if (n % 2) await sleep(1);
  }
  await arriving.perSecond();
  await Promise.all([producer.close(), consumer.close()]);
  return { p99: percentile(samples, 0.99), earliest: Math.min(...samples) };
}

export default async function (bench: Bench) {
  const redis = await bench.redis({ maxMemory: '4gb', args: ['--auto-aof-rewrite-percentage', '0'] });
  for (const waiting of [10_000, 1_000_000]) {
    const queue = `waiting-${waiting}`;
    for (const contender of [CONTENDERS.paybelt, CONTENDERS.bullmq]) {
      const producer = await contender.producer(redis.url, queue);
      await fill(producer, waiting, DAY_MS);
      await producer.close();
    }
    const { paybelt, bullmq } = await bench.compare({
      paybelt: () => lateness(CONTENDERS.paybelt, redis, queue),
      bullmq: () => lateness(CONTENDERS.bullmq, redis, queue),
    });
    bench.report({
      name: `Lateness, p99, ${waiting.toLocaleString('en-US')} waiting`,
      unit: 'ms',
      value: paybelt.p99,
      peer: { name: 'BullMQ', value: bullmq.p99 },
      target: '≤ 10 ms, none early',
      met: paybelt.p99 <= 10 && paybelt.earliest >= 0,
    });
  }
}
