// A replica that is a Nest microservice, and so drains on SIGTERM.
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Ctx, EventPattern, Payload } from '@nestjs/microservices';
import { type QueueContext, RedisQueueServer } from '#queue';
import { listener, perform, queues, say, server, type Task } from './replica-tasks.js';

@Controller()
class Listener {
  @EventPattern(queues, listener)
  async handle(@Payload() tasks: unknown, @Ctx() context: object) {
    for (const task of [tasks].flat()) await perform(task as Task, context as QueueContext);
  }
}

@Module({ controllers: [Listener] })
class ReplicaModule {}

const app = await NestFactory.createMicroservice(ReplicaModule, {
  strategy: new RedisQueueServer(server),
  logger: ['error'],
});
app.enableShutdownHooks();
await app.listen();
say('listening');
