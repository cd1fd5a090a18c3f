// Flows from their creation until the parent has read its children's results, beside BullMQ's FlowProducer.
import { Controller } from '@nestjs/common';
import { FlowProducer, Worker } from 'bullmq';
import { defineQueue, OnQueue, QueueContext, RedisQueueClient } from '#queue';
import type { PrivateRedis } from '../support/servers.js';
import type { Bench } from './harness.js';
import { bullmqConnection, type PeerSettings, startControllers } from './queue/contenders.js';
import { arrivals, inFlight, payment } from './queue/load.js';
import { benchRedis, raceBullmq } from './queue/race.js';

const SHAPES = [
  { children: 3, width: 100 },
  { children: 100, width: 10 },
];

type Shape = (typeof SHAPES)[number];
type Numbered = { n: number };

async function flowsPerSecond(
  redis: PrivateRedis,
  { children, width }: Shape,
  count: number,
  start: (
    onParent: (parent: Numbered, results: number[]) => void,
  ) => Promise<{ add(parent: Numbered, items: Numbered[]): Promise<unknown>; close(): Promise<unknown> }>,
) {
  await redis.command('FLUSHALL', 'SYNC');
  const [arriving, items] = [arrivals(count), Array.from({ length: children }, (_, n) => payment(n))];
  const stack = await start((parent, results) => {
    if (results.reduce((sum, each) => sum + each) === (children * (children - 1)) / 2) arriving.note(parent);
  });
  const startedAt = performance.now();
  await inFlight(width, count, (n) => stack.add(payment(n), items));
  const rate = await arriving.perSecond(startedAt);
  await stack.close();
  return rate;
}

function paybelt(redis: PrivateRedis, shape: Shape, count: number) {
  const [parents, parts] = [defineQueue<Numbered>('parents'), defineQueue<Numbered, number>('parts')];
  return flowsPerSecond(redis, shape, count, async (onParent) => {
    @Controller()
    class Listener {
      @OnQueue(parts)
      part({ n }: Numbered) {
        return n;
      }
      @OnQueue(parents)
      parent(data: Numbered, context: QueueContext) {
        onParent(data, context.childResults());
      }
    }
    const [app, client] = [
      await startControllers(redis.url, [Listener]),
      new RedisQueueClient({ url: redis.url }),
    ];
    return {
      add: (data, items) =>
        client.flow({ queue: parents, data, children: items.map((item) => ({ queue: parts, data: item })) }),
      close: () => Promise.all([client.close(), app.close()]),
    };
  });
}

function bullmq(redis: PrivateRedis, shape: Shape, count: number, settings: PeerSettings) {
  return flowsPerSecond(redis, shape, count, async (onParent) => {
    const options = {
      connection: bullmqConnection(redis.url, settings.workerPipelining),
      concurrency: settings.concurrency,
    };
    const producer = new FlowProducer({
      connection: bullmqConnection(redis.url, settings.producerPipelining),
    });
    const workers = [
      new Worker('parts', async ({ data }) => data.n, options),
      new Worker(
        'parents',
        async (job) => onParent(job.data, Object.values(await job.getChildrenValues())),
        options,
      ),
    ];
    await Promise.all([producer, ...workers].map((each) => each.waitUntilReady()));
    const job = (queueName: string, data: object) => ({
      name: 'job',
      queueName,
      data,
      opts: { removeOnComplete: true },
    });
    return {
      add: (data, items) =>
        producer.add({ ...job('parents', data), children: items.map((item) => job('parts', item)) }),
      close: () => Promise.all([producer.close(), ...workers.map((worker) => worker.close())]),
    };
  });
}

export default async function (bench: Bench) {
  const redis = await benchRedis(bench);
  for (const shape of SHAPES) {
    const count = Math.round((bench.duration * 5000) / (shape.children + 1));
    await raceBullmq(
      bench,
      { name: `Flows with ${shape.children} children`, times: 2, count },
      (count) => paybelt(redis, shape, count),
      (count, settings) => bullmq(redis, shape, count, settings),
    );
  }
}
