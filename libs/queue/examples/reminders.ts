// Listens to the reminders that reminders.py enqueues, through QueueModule and a typed queue.
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { AsyncMicroserviceOptions } from '@nestjs/microservices';
import { defineQueue, OnQueue, QueueContext, QueueModule, RedisQueueServer } from '@paybelt/queue';

interface Reminder {
  order: string;
}

const reminders = defineQueue<Reminder>('reminders');

@Controller()
class ReminderListener {
  @OnQueue(reminders)
  remind({ order }: Reminder, context: QueueContext): void {
    console.log(`Order ${order} is still unpaid (${context.message.id})`);
  }
}

@Module({
  imports: [QueueModule.forRoot({ url: process.env.REDIS_URL ?? 'redis://127.0.0.1:6379' })],
  controllers: [ReminderListener],
})
class RemindersModule {}

const app = await NestFactory.createMicroservice<AsyncMicroserviceOptions>(RemindersModule, {
  inject: [RedisQueueServer],
  useFactory: (strategy: RedisQueueServer) => ({ strategy }),
  logger: ['error'],
});
await app.enableShutdownHooks().listen();
console.log('Waiting for reminders');
