// Messages of 100 bytes to 1 MB, from emit to listener, beside BullMQ.
import { randomBytes } from 'node:crypto';
import type { PrivateRedis } from '../support/servers.js';
import type { Bench } from './harness.js';
import { bullmq, type Contender, paybelt } from './queue/contenders.js';
import { arrivals, inFlight } from './queue/load.js';
import { benchRedis, raceBullmq } from './queue/race.js';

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
  const redis = await benchRedis(bench);
  for (const { name, bytes, perSecondOfDuration, width } of SIZES) {
    const [text, count] = [randomBytes(bytes / 2).toString('hex'), perSecondOfDuration * bench.duration];
    await raceBullmq(
      bench,
      { name: `Emit to listener, ${name}`, times: 2, count },
      (count) => throughput(paybelt, redis, text, count, width),
      (count, settings) => throughput(bullmq(settings), redis, text, count, width),
    );
  }
}
