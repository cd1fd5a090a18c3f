import { setTimeout as sleep } from 'node:timers/promises';
import type { Contender } from './contenders.js';
import { arrivals, payment, percentile, preciseNow } from './load.js';

export const PROBES = 2000;

/** How late delayed messages come, in milliseconds. */
export async function lateness(contender: Contender, url: string, queue: string, probes = PROBES) {
  const [producer, arriving, samples] = [
    await contender.producer(url, queue),
    arrivals(probes),
    [] as number[],
  ];
  const consumer = await contender.consumer(url, queue, (probe) => {
    samples.push(preciseNow() - probe.due);
    arriving.note(probe);
  });
  for (let n = 0; n < probes; n++) {
    const delay = 200 + ((n * 7919) % 800);
    await producer.add({ ...payment(n), due: preciseNow() + delay }, { delay });
    if (n % 2) await sleep(1);
  }
  await arriving.perSecond();
  await Promise.all([producer.close(), consumer.close()]);
  return { p99: percentile(samples, 0.99), earliest: Math.min(...samples) };
}
