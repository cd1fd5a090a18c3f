// A consumer in a process of its own, for tests that kill, freeze or signal it. It prints what it does.
import { setTimeout as sleep } from 'node:timers/promises';
import { writeSync } from 'node:fs';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Ctx, EventPattern, Payload } from '@nestjs/microservices';
import { type QueueContext, RedisQueueServer } from '#queue';

export interface Task {
  name: string;
  /** Only in a replica that is started with `obeys`. */
  act?: 'hang' | 'die' | 'block' | 'wait';
  ms?: number;
}

const { queues, listener, server, obeys } = JSON.parse(process.argv[2]);
const say = (line: string) => writeSync(1, `${line}\n`);

async function perform({ name, act, ms }: Task, signal: AbortSignal) {
  say(`start ${name}`);
  if (obeys && act === 'die') process.kill(process.pid, 'SIGKILL');
  if (obeys && act === 'block') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  if (obeys && act === 'wait') await sleep(ms);
  if (obeys && act === 'hang')
    await sleep(600_000, undefined, { signal }).catch(() => say(`aborted ${name}`));
  say(`end ${name}`);
}

@Controller()
class Listener {
  @EventPattern(queues, listener)
  async handle(@Payload() tasks: unknown, @Ctx() context: object) {
    for (const task of [tasks].flat()) await perform(task as Task, (context as QueueContext).signal);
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
