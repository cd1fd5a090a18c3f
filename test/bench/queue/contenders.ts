import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { EventPattern } from '@nestjs/microservices';
import BeeQueue from 'bee-queue';
import { Queue, Worker } from 'bullmq';
import { lastValueFrom } from 'rxjs';
import { type ListenerOptions, QueueRecord, RedisQueueClient, RedisQueueServer } from '#queue';
import { connection, queueOptions } from '../peer/tuning.js';

export interface Closable {
  close(): Promise<unknown>;
}

export interface JobOptions {
  id?: string;
  delay?: number;
  priority?: number;
  group?: string;
}

export interface Producer extends Closable {
  add(data: object, options?: JobOptions): Promise<unknown>;
  /** The contender's fastest way to fill a queue. Not measured. */
  fill(items: object[], options?: JobOptions): Promise<unknown>;
}

/** What a sweep varies in a peer. Paybelt always runs with its defaults. */
export interface PeerSettings {
  concurrency: number;
  workerPipelining: boolean;
  producerPipelining: boolean;
}

export interface Contender {
  name: string;
  producer(url: string, queue: string): Promise<Producer>;
  consumer(
    url: string,
    queue: string,
    handle: (data: any) => unknown,
    options?: ListenerOptions,
  ): Promise<Closable>;
}

export const USUAL_SETTINGS: PeerSettings = {
  concurrency: 100,
  workerPipelining: true,
  producerPipelining: true,
};

export async function startControllers(url: string, controllers: (new () => object)[]) {
  @Module({ controllers })
  class ListenerModule {}
  const app = await NestFactory.createMicroservice(ListenerModule, {
    strategy: new RedisQueueServer({ url }),
    logger: ['error'],
  });
  await app.listen();
  return app;
}

export function startListeners(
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
  return startControllers(url, [Listener]);
}

export const paybelt: Contender = {
  name: 'Paybelt',
  async producer(url, queue) {
    const client = new RedisQueueClient({ url });
    await client.connect();
    const record = (data: object, options?: JobOptions) => (options ? new QueueRecord(data, options) : data);
    return {
      add: (data, options) => lastValueFrom(client.emit(queue, record(data, options))),
      fill: (items, options) =>
        client.enqueueAll(
          queue,
          items.map((data) => record(data, options)),
        ),
      close: () => client.close(),
    };
  },
  consumer: (url, queue, handle, options) => startListeners(url, [queue], handle, options),
};

export function bullmqConnection(url: string, enableAutoPipelining: boolean) {
  return { ...connection(url), enableAutoPipelining };
}

export function bullmq({ concurrency, workerPipelining, producerPipelining } = USUAL_SETTINGS): Contender {
  // A job with an id is one whose result is asked for later, so it is kept.
  const optionsOf = ({ id, delay, priority }: JobOptions = {}) =>
    id ? { jobId: id, removeOnComplete: false } : { delay, priority };
  return {
    name: 'BullMQ',
    async producer(url, name) {
      const queue = new Queue(name, {
        ...queueOptions(url),
        connection: bullmqConnection(url, producerPipelining),
      });
      await queue.waitUntilReady();
      return {
        add: (data, options) => queue.add('job', data, optionsOf(options)),
        fill: (items, options) =>
          queue.addBulk(items.map((data) => ({ name: 'job', data, opts: optionsOf(options) }))),
        close: () => queue.close(),
      };
    },
    async consumer(url, name, handle) {
      const options = { connection: bullmqConnection(url, workerPipelining), concurrency };
      const worker = new Worker(name, async ({ data }) => handle(data), options);
      await worker.waitUntilReady();
      return { close: () => worker.close(true) };
    },
  };
}

export function bee({ concurrency } = USUAL_SETTINGS): Contender {
  const open = (url: string, name: string, isWorker: boolean) => {
    const { hostname: host, port, password } = new URL(url);
    const lean = { getEvents: false, sendEvents: false, storeJobs: false, removeOnSuccess: true };
    // By default it gathers delayed jobs for a second.
    const punctual = { activateDelayedJobs: isWorker, delayedDebounce: 0 };
    const redis = { host, port: Number(port), password };
    return new BeeQueue(name, { redis, isWorker, ...lean, ...punctual }).ready();
  };
  return {
    name: 'bee-queue',
    async producer(url, name) {
      const queue = await open(url, name, false);
      const job = (data: object, { delay }: JobOptions = {}) =>
        delay ? queue.createJob(data).delayUntil(Date.now() + delay) : queue.createJob(data);
      return {
        add: (data, options) => job(data, options).save(),
        fill: (items, options) => queue.saveAll(items.map((data) => job(data, options))),
        close: () => queue.close(),
      };
    },
    async consumer(url, name, handle) {
      const queue = await open(url, name, true);
      queue.process(concurrency, async ({ data }) => handle(data));
      return { close: () => queue.close() };
    },
  };
}

export const CONTENDERS = { paybelt, bullmq: bullmq(), bee: bee() };
