// Jobs that their producer waits for, beside BullMQ with QueueEvents. Both keep the last 10,000 finished jobs.
import { Queue, QueueEvents, Worker } from 'bullmq';
import { defineQueue, RedisQueueClient } from '#queue';
import type { PrivateRedis } from '../support/servers.js';
import type { Bench } from './harness.js';
import { bullmqConnection, type Closable, type PeerSettings, startListeners } from './queue/contenders.js';
import { IN_FLIGHT, inFlight, payment } from './queue/load.js';
import { benchRedis, raceBullmq } from './queue/race.js';

const KEPT = 10_000;
const jobs = defineQueue<object, string>('tracked', { track: true });
const receiptOf = ({ n }: { n: number }) => `R-${n}`;

type Start = (url: string) => Promise<{ run(data: object): Promise<string>; parts: Closable[] }>;

const paybelt: Start = async (url) => {
  const client = new RedisQueueClient({ url });
  const [app] = await Promise.all([startListeners(url, [jobs.name], receiptOf), client.connect()]);
  const queue = client.queue(jobs);
  return { run: async (data) => queue.waitFor((await queue.enqueue(data)).id), parts: [client, app] };
};

function bullmq({ concurrency, workerPipelining, producerPipelining }: PeerSettings): Start {
  return async (url) => {
    const connection = bullmqConnection(url, producerPipelining);
    const queue = new Queue(jobs.name, { connection, defaultJobOptions: { removeOnComplete: KEPT } });
    const events = new QueueEvents(jobs.name, { connection: bullmqConnection(url, false) });
    const worker = new Worker(jobs.name, async ({ data }) => receiptOf(data), {
      connection: bullmqConnection(url, workerPipelining),
      concurrency,
    });
    queue.setMaxListeners(2 * IN_FLIGHT);
    await Promise.all([queue, events, worker].map((each) => each.waitUntilReady()));
    return {
      run: async (data) => (await queue.add('job', data)).waitUntilFinished(events),
      parts: [queue, events, { close: () => worker.close(true) }],
    };
  };
}

async function jobsPerSecond(start: Start, redis: PrivateRedis, count: number) {
  await redis.command('FLUSHALL', 'SYNC');
  const { run, parts } = await start(redis.url);
  const startedAt = performance.now();
  await inFlight(IN_FLIGHT, count, async (n) => {
    if ((await run(payment(n))) !== receiptOf({ n })) throw new Error('A job gave the wrong result');
  });
  const rate = (count * 1000) / (performance.now() - startedAt);
  await Promise.all(parts.map((part) => part.close()));
  return rate;
}

export default async function (bench: Bench) {
  const redis = await benchRedis(bench);
  const count = bench.duration * 5000;
  await raceBullmq(
    bench,
    { name: 'Tracked jobs, from enqueue to result', times: 3, count },
    (count) => jobsPerSecond(paybelt, redis, count),
    (count, settings) => jobsPerSecond(bullmq(settings), redis, count),
  );
}
