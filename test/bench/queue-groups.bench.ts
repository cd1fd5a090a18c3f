// Groups that run one message at a time, beside GroupMQ.
import { Queue, Worker } from 'groupmq';
import { Redis } from 'ioredis';
import type { Bench } from './harness.js';
import { bullmqConnection, type Contender, paybelt, type PeerSettings } from './queue/contenders.js';
import { enqueueThenDrain, type Feature, IN_FLIGHT, measureEnqueue } from './queue/load.js';
import {
  benchRedis,
  PRODUCER_CHOICES,
  reportAtLeast,
  SWEEP_SHARE,
  tune,
  WORKER_CHOICES,
} from './queue/race.js';

const GROUPS: Feature = {
  job: (n) => ({ group: `tenant-${n % 1000}` }),
  listener: { group: { concurrency: 1 } },
};

/** With `batchSize`, GroupMQ gathers that many adds into one call. */
function groupmq(
  { concurrency, workerPipelining, producerPipelining }: PeerSettings,
  batchSize = 0,
): Contender {
  const open = (url: string, namespace: string, pipelining: boolean) => {
    const redis = new Redis({ ...bullmqConnection(url, pipelining), protocol: 2 });
    return new Queue({ redis, namespace, autoBatch: batchSize > 0 && { size: batchSize, maxWaitMs: 1 } });
  };
  return {
    name: 'GroupMQ',
    async producer(url, name) {
      const queue = open(url, name, producerPipelining);
      await queue.redis.ping();
      const add: Awaited<ReturnType<Contender['producer']>>['add'] = (data, options) =>
        queue.add({ groupId: options!.group!, data });
      return {
        add,
        fill: (items, options) => Promise.all(items.map((data) => add(data, options))),
        close: () => queue.close(),
      };
    },
    async consumer(url, name, handle) {
      const queue = open(url, name, workerPipelining);
      const worker = new Worker({ queue, concurrency, handler: async ({ data }) => handle(data) });
      return { close: () => worker.close().then(() => queue.close()) };
    },
  };
}

export default async function (bench: Bench) {
  const redis = await benchRedis(bench);
  const count = bench.duration * 5000;
  const enqueueRate = async (peer: Contender) =>
    (await measureEnqueue(peer, redis, count * SWEEP_SHARE, GROUPS)).enqueue;
  const forEnqueue = await tune(bench, PRODUCER_CHOICES, (settings) => enqueueRate(groupmq(settings)));
  const batchSize = await bench.sweep([0, 10, IN_FLIGHT / 2, IN_FLIGHT], (size) =>
    enqueueRate(groupmq(forEnqueue, size)),
  );
  const best = await tune(
    bench,
    WORKER_CHOICES,
    async (settings) =>
      (await enqueueThenDrain(groupmq(settings, batchSize), redis, count * SWEEP_SHARE, GROUPS)).drain,
    forEnqueue,
  );
  const rates = await bench.compareWarm({
    paybelt: () => enqueueThenDrain(paybelt, redis, count, GROUPS),
    groupmq: () => enqueueThenDrain(groupmq(best, batchSize), redis, count, GROUPS),
  });
  reportAtLeast(bench, 2, 'Enqueue, 1,000 groups', rates.paybelt.enqueue, 'GroupMQ', rates.groupmq.enqueue);
  reportAtLeast(bench, 2, 'Drain, 1,000 groups', rates.paybelt.drain, 'GroupMQ', rates.groupmq.drain);
}
