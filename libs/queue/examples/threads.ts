// Counts primes on a pool of threads, so that the event loop stays free for other messages and for the leases.
import { availableParallelism } from 'node:os';
import { Controller, Module, type OnApplicationShutdown } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Ctx, Payload } from '@nestjs/microservices';
import { defineQueue, OnQueue, QueueContext, RedisQueueClient, RedisQueueServer } from '@paybelt/queue';
import { Piscina } from 'piscina';

const url = process.env.REDIS_URL ?? 'redis://127.0.0.1:6379';
const THREADS = availableParallelism();
const primeCounts = defineQueue<number, number>('prime-counts');

@Controller()
class PrimeListener implements OnApplicationShutdown {
  private readonly pool = new Piscina<number, number>({
    filename: new URL('threads-task.js', import.meta.url).href,
    maxThreads: THREADS,
  });

  // With one message for each thread, the rest wait in Redis, where another replica can take them.
  @OnQueue(primeCounts, { concurrency: THREADS, timeout: 120_000 })
  count(@Payload() below: number, @Ctx() context: QueueContext): Promise<number> {
    // A timeout or a cancel aborts the signal, and Piscina then ends the thread.
    return this.pool.run(below, { signal: context.signal });
  }

  onApplicationShutdown(): Promise<void> {
    return this.pool.destroy();
  }
}

@Module({ controllers: [PrimeListener] })
class PrimeModule {}

const app = await NestFactory.createMicroservice(PrimeModule, {
  strategy: new RedisQueueServer({ url }),
  logger: ['error'],
});
await app.listen();

const client = new RedisQueueClient({ url });
const limits = [1_000_000, 2_000_000];
const counts = await Promise.all(limits.map((below) => client.queue(primeCounts).send(below)));
limits.forEach((below, index) => console.log(`${counts[index]} primes below ${below}`));
await Promise.all([client.close(), app.close()]);
