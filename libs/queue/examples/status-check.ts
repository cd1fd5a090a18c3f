// Asks a flaky API every 5 s until it answers. Between two asks the message waits in Redis, not in this process.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Ctx, EventPattern, Payload } from '@nestjs/microservices';
import { QueueContext, RedisQueueClient, RedisQueueServer } from '@paybelt/queue';

const url = process.env.REDIS_URL ?? 'redis://127.0.0.1:6379';
const CHECK_EVERY_MS = 5000;

@Controller()
class StatusListener {
  @EventPattern<string>('status-checks')
  async check(@Payload() statusUrl: string, @Ctx() context: QueueContext): Promise<void> {
    const ask = context.message.snoozes + 1;
    const response = await fetch(statusUrl, { signal: context.signal }).catch(() => undefined);
    if (response?.ok) return console.log(`Ask ${ask}: ${await response.text()}`);
    console.log(`Ask ${ask}: no answer, trying again in 5 s`);
    context.snooze(CHECK_EVERY_MS);
  }
}

@Module({ controllers: [StatusListener] })
class StatusModule {}

let asked = 0;
const flakyApi = createServer((_, response) =>
  ++asked < 3 ? response.writeHead(504).end() : response.end('shipped'),
);
await once(flakyApi.listen(0, '127.0.0.1'), 'listening');

const app = await NestFactory.createMicroservice(StatusModule, {
  strategy: new RedisQueueServer({ url }),
  logger: ['error'],
});
await app.listen();

const client = new RedisQueueClient({ url });
await client.enqueue(
  'status-checks',
  `http://127.0.0.1:${(flakyApi.address() as AddressInfo).port}/orders/1`,
);

await client.inspector.untilIdle('status-checks', { includeDelayed: true, timeout: 60_000 });
await Promise.all([client.close(), app.close()]);
flakyApi.close();
