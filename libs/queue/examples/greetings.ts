// Ten greetings, pushed the way any Redis client would push them, reach a Nest listener in order.
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { EventPattern } from '@nestjs/microservices';
import { RedisQueueClient, RedisQueueServer } from '@paybelt/queue';

const url = process.env.REDIS_URL ?? 'redis://127.0.0.1:6379';

@Controller()
class GreetingsListener {
  @EventPattern('greetings')
  print(greeting: string): void {
    console.log(greeting);
  }
}

@Module({ controllers: [GreetingsListener] })
class GreetingsModule {}

const app = await NestFactory.createMicroservice(GreetingsModule, {
  strategy: new RedisQueueServer({ url }),
  logger: ['error'],
});
await app.listen();

const client = new RedisQueueClient({ url });
for (let n = 1; n <= 10; n++) await client.command('greetings', 'RPUSH', 'greetings', `Hello, world ${n}`);

await client.inspector.untilIdle('greetings');
await Promise.all([client.close(), app.close()]);
