// The transport beside BullMQ and bee-queue: producer and consumer in this process, on one durable Redis.
import { setTimeout as sleep } from 'node:timers/promises';
import { RedisQueueClient } from '#queue';
import type { PrivateRedis } from '../support/servers.js';
import type { Bench } from './harness.js';
import { type Contender, CONTENDERS, startListeners } from './queue/contenders.js';
import { arrivals, fill, inFlight, payment, percentile } from './queue/load.js';

const IN_FLIGHT = 100;
/** So that V8 has compiled each contender's path for a lone message, as in a service that has run a while. */
const WARM_UP_MESSAGES = 2000;
const SUBSCRIPTIONS = Array.from({ length: 10 }, (_, index) => `subscriber-${index}`);

async function infoNumber(redis: PrivateRedis, name: string) {
  return Number(new RegExp(`^${name}:(\\d+)`, 'm').exec(await redis.command('INFO'))![1]);
}

async function idleLatency(contender: Contender, url: string) {
  const [producer, samples] = [await contender.producer(url, 'latency'), [] as number[]];
  let arrive: (time: number) => void;
  const consumer = await contender.consumer(url, 'latency', () => arrive(performance.now()));
  for (let n = -WARM_UP_MESSAGES; n < 400; n++) {
    if (n >= 0) await sleep(3);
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

async function basics(contender: Contender, redis: PrivateRedis, count: number) {
  await redis.command('FLUSHALL', 'SYNC');
  const producer = await contender.producer(redis.url, 'bench');
  const [memoryBefore, start] = [await infoNumber(redis, 'used_memory'), performance.now()];
  await inFlight(IN_FLIGHT, count, (n) => producer.add(payment(n)));
  const enqueue = (count * 1000) / (performance.now() - start);
  await producer.close();
  const bytes = ((await infoNumber(redis, 'used_memory')) - memoryBefore) / count;

  const arriving = arrivals(count);
  const consumer = await contender.consumer(redis.url, 'bench', arriving.note);
  const drain = await arriving.perSecond();
  await consumer.close();
  return { enqueue, bytes, drain, latency: await idleLatency(contender, redis.url) };
}

async function batchDrain(redis: PrivateRedis, count: number) {
  const [producer, arriving] = [await CONTENDERS.paybelt.producer(redis.url, 'batches'), arrivals(count)];
  await fill(producer, count);
  const consumer = await startListeners(redis.url, ['batches'], (batch) => batch.forEach(arriving.note), {
    batch: 500,
  });
  const rate = await arriving.perSecond();
  await Promise.all([producer.close(), consumer.close()]);
  return rate;
}

async function paybeltFanOut({ url }: PrivateRedis, count: number) {
  const [client, arriving] = [new RedisQueueClient({ url }), arrivals(count, SUBSCRIPTIONS.length)];
  const consumer = await startListeners(url, SUBSCRIPTIONS, arriving.note, { exchange: 'news' });
  const start = performance.now();
  await inFlight(IN_FLIGHT, count, (n) => client.broadcast('news', 'payment.recorded', payment(n)));
  const rate = await arriving.perSecond(start);
  await Promise.all([client.close(), consumer.close()]);
  return rate;
}

async function bullmqFanOut({ url }: PrivateRedis, count: number) {
  const arriving = arrivals(count, SUBSCRIPTIONS.length);
  const producers = await Promise.all(SUBSCRIPTIONS.map((name) => CONTENDERS.bullmq.producer(url, name)));
  const consumers = await Promise.all(
    SUBSCRIPTIONS.map((name) => CONTENDERS.bullmq.consumer(url, name, arriving.note)),
  );
  const start = performance.now();
  await inFlight(IN_FLIGHT, count, (n) => Promise.all(producers.map((producer) => producer.add(payment(n)))));
  const rate = await arriving.perSecond(start);
  await Promise.all([...producers, ...consumers].map((each) => each.close()));
  return rate;
}

export default async function (bench: Bench) {
  const redis = await bench.redis({ args: ['--auto-aof-rewrite-percentage', '0'] });
  const count = bench.duration * 10_000;
  const { paybelt, bullmq, bee } = await bench.compare({
    paybelt: () => basics(CONTENDERS.paybelt, redis, count),
    bullmq: () => basics(CONTENDERS.bullmq, redis, count),
    bee: () => basics(CONTENDERS.bee, redis, count),
  });
  const { batches } = await bench.compare({ batches: () => batchDrain(redis, count) });
  const fanOut = await bench.compare({
    paybelt: () => paybeltFanOut(redis, count / 10),
    bullmq: () => bullmqFanOut(redis, count / 10),
  });

  const atLeast = (times: number, name: string, value: number, peer: string, peerValue: number) =>
    bench.report({
      name,
      unit: '/s',
      value,
      peer: { name: peer, value: peerValue },
      target: `≥ ${times}x`,
      met: value >= times * peerValue,
    });
  const atMost = (share: number, name: string, unit: string, value: number, peerValue: number) =>
    bench.report({
      name,
      unit,
      value,
      peer: { name: 'BullMQ', value: peerValue },
      target: `≤ ${share.toFixed(2)}x`,
      met: value <= share * peerValue,
    });
  atLeast(
    3,
    'Drain, one message a call',
    paybelt.drain,
    bee.drain > bullmq.drain ? 'bee-queue' : 'BullMQ',
    Math.max(bee.drain, bullmq.drain),
  );
  atLeast(10, 'Drain, batches of 500', batches, 'BullMQ', bullmq.drain);
  atLeast(5, 'Enqueue, 100 in flight', paybelt.enqueue, 'BullMQ', bullmq.enqueue);
  atLeast(1, 'Enqueue, 100 in flight', paybelt.enqueue, 'bee-queue', bee.enqueue);
  atLeast(5, 'Fan-out to 10, deliveries', fanOut.paybelt, 'BullMQ', fanOut.bullmq);
  atMost(1 / 2, 'Latency when idle, p50', 'ms', paybelt.latency, bullmq.latency);
  atMost(1 / 3, 'Redis memory for a waiting message', 'bytes', paybelt.bytes, bullmq.bytes);
}
