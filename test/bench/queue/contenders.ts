import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { EventPattern } from '@nestjs/microservices';
import BeeQueue from 'bee-queue';
import { Queue, Worker } from 'bullmq';
import { lastValueFrom } from 'rxjs';
import { type ListenerOptions, QueueRecord, RedisQueueClient, RedisQueueServer } from '#queue';
import { queueOptions, workerOptions } from '../peer/tuning.js';

export interface Closable {
  close(): Promise<unknown>;
}

export interface Producer extends Closable {
  add(data: object, delay?: number): Promise<unknown>;
  /** The contender's fastest way to fill a queue. Not measured. */
  fill(items: object[], delay?: number): Promise<unknown>;
}

export interface Contender {
  producer(url: string, queue: string): Promise<Producer>;
  consumer(url: string, queue: string, handle: (data: any) => unknown): Promise<Closable>;
}

export async function startListeners(
  url: string,
  queues: string[],
  handle: (data: any) => unknown,
  options: ListenerOptions = {},
) {
  @Controller()
  class Listener {
    @EventPattern(queues, options)
    handle(data: unknown) {
      return handle(data);
    }
  }
  @Module({ controllers: [Listener] })
  class ListenerModule {}
  const app = await NestFactory.createMicroservice(ListenerModule, {
    strategy: new RedisQueueServer({ url }),
    logger: ['error'],
  });
  await app.listen();
  return app;
}

const paybelt: Contender = {
  async producer(url, queue) {
    const client = new RedisQueueClient({ url });
    await client.connect();
    const record = (data: object, delay?: number) =>
      delay === undefined ? data : new QueueRecord(data, { delay });
    return {
      add: (data, delay) => lastValueFrom(client.emit(queue, record(data, delay))),
      fill: (items, delay) =>
        client.enqueueAll(
          queue,
          items.map((data) => record(data, delay)),
        ),
      close: () => client.close(),
    };
  },
  consumer: (url, queue, handle) => startListeners(url, [queue], handle),
};

const bullmq: Contender = {
  async producer(url, name) {
    const queue = new Queue(name, queueOptions(url));
    await queue.waitUntilReady();
    return {
      add: (data, delay) => queue.add('job', data, { delay }),
      fill: (items, delay) => queue.addBulk(items.map((data) => ({ name: 'job', data, opts: { delay } }))),
      close: () => queue.close(),
    };
  },
  async consumer(url, name, handle) {
    const worker = new Worker(name, async ({ data }) => handle(data), workerOptions(url));
    await worker.waitUntilReady();
    return { close: () => worker.close(true) };
  },
};

function beeQueue(url: string, name: string, isWorker: boolean) {
  const { hostname: host, port, password } = new URL(url);
  const lean = { getEvents: false, sendEvents: false, storeJobs: false, removeOnSuccess: true };
  return new BeeQueue(name, { redis: { host, port: Number(port), password }, isWorker, ...lean }).ready();
}

const bee: Contender = {
  async producer(url, name) {
    const queue = await beeQueue(url, name, false);
    return {
      add: (data) => queue.createJob(data).save(),
      fill: (items) => queue.saveAll(items.map((data) => queue.createJob(data))),
      close: () => queue.close(),
    };
  },
  async consumer(url, name, handle) {
    const queue = await beeQueue(url, name, true);
    queue.process(300, async ({ data }) => handle(data));
    return { close: () => queue.close() };
  },
};

export const CONTENDERS = { paybelt, bullmq, bee };
