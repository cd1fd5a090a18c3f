// How long a lone message takes from its producer to an idle listener.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Bench } from './harness.js';
import { bee, bullmq, type Contender, paybelt } from './queue/contenders.js';
import { payment, percentile } from './queue/load.js';
import { benchRedis, CONCURRENCIES, PRODUCER_CHOICES, tune, WORKER_CHOICES } from './queue/race.js';

/** So that V8 has compiled each contender's path for a lone message, as in a service that has run a while. */
const WARM_UP_MESSAGES = 2000;
const PAUSE_MS = 3;

async function idleLatency(contender: Contender, url: string, probes: number, warmUp = WARM_UP_MESSAGES) {
  const [producer, samples] = [await contender.producer(url, 'latency'), [] as number[]];
  let arrive: (time: number) => void;
  const consumer = await contender.consumer(url, 'latency', () => arrive(performance.now()));
  for (let n = -warmUp; n < probes; n++) {
    if (n >= 0) await sleep(PAUSE_MS);
    const sentAt = performance.now();
    const [arrivedAt] = await Promise.all([
      new Promise<number>((resolve) => (arrive = resolve)),
      producer.add(payment(n)),
    ]);
    if (n >= 0) samples.push(arrivedAt - sentAt);
  }
  await Promise.all([producer.close(), consumer.close()]);
  return percentile(samples, 0.5);
}

export default async function (bench: Bench) {
  const { url } = await benchRedis(bench);
  const speed = async (peer: Contender) => 1000 / (await idleLatency(peer, url, 100, 300));
  const bestBullmq = await tune(bench, { ...WORKER_CHOICES, ...PRODUCER_CHOICES }, (each) =>
    speed(bullmq(each)),
  );
  const bestBee = await tune(bench, CONCURRENCIES, (each) => speed(bee(each)));
  const probes = bench.duration * 100;
  const latency = await bench.compare({
    paybelt: () => idleLatency(paybelt, url, probes),
    bullmq: () => idleLatency(bullmq(bestBullmq), url, probes),
    bee: () => idleLatency(bee(bestBee), url, probes),
  });
  const report = (times: number, name: string, value: number) =>
    bench.report({
      name: 'Latency when idle, p50',
      unit: 'ms',
      value: latency.paybelt,
      peer: { name, value },
      target: `≤ ${times}x`,
      met: latency.paybelt <= times * value,
    });
  report(1.25, 'bee-queue', latency.bee);
  report(0.5, 'BullMQ', latency.bullmq);
}
