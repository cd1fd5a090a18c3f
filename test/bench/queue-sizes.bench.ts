// Messages of 100 bytes and of 1 MB, from emit to listener, beside BullMQ.
import { randomBytes } from 'node:crypto';
import type { PrivateRedis } from '../support/servers.js';
import type { Bench } from './harness.js';
import { type Contender, CONTENDERS } from './queue/contenders.js';
import { arrivals, inFlight } from './queue/load.js';

const SIZES = [
  { name: '100 bytes', bytes: 100, perSecondOfDuration: 5000, width: 100 },
  { name: '10 kB', bytes: 10_000, perSecondOfDuration: 1500, width: 100 },
  { name: '1 MB', bytes: 1_000_000, perSecondOfDuration: 30, width: 10 },
];

async function throughput(
  contender: Contender,
  redis: PrivateRedis,
  text: string,
  count: number,
  width: number,
) {
  await redis.command('FLUSHALL', 'SYNC');
  const [producer, arriving] = [await contender.producer(redis.url, 'sizes'), arrivals(count)];
  const consumer = await contender.consumer(redis.url, 'sizes', (message) => {
    if (message.text.length === text.length) arriving.note(message);
  });
  const start = performance.now();
  await inFlight(width, count, (n) => producer.add({ n, text }));
  const rate = await arriving.perSecond(start);
  await Promise.all([producer.close(), consumer.close()]);
  return rate;
}

export default async function (bench: Bench) {
  const redis = await bench.redis({ args: ['--auto-aof-rewrite-percentage', '0'] });
  for (const { name, bytes, perSecondOfDuration, width } of SIZES) {
    const [text, count] = [randomBytes(bytes / 2).toString('hex'), perSecondOfDuration * bench.duration];
    const { paybelt, bullmq } = await bench.compare({
      paybelt: () => throughput(CONTENDERS.paybelt, redis, text, count, width),
      bullmq: () => throughput(CONTENDERS.bullmq, redis, text, count, width),
    });
    bench.report({
      name: `Emit to listener, ${name}`,
      unit: '/s',
      value: paybelt,
      peer: { name: 'BullMQ', value: bullmq },
    });
  }
}
