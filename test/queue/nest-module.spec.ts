import {
  Controller,
  Get,
  Injectable,
  Module,
  type OnModuleInit,
  UseGuards,
  UsePipes,
  ValidationPipe,
} from '@nestjs/common';
import { APP_PIPE } from '@nestjs/core';
import { EventPattern, Payload } from '@nestjs/microservices';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import { HealthCheck, HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { Test } from '@nestjs/testing';
import { IsEmail } from 'class-validator';
import { firstValueFrom, lastValueFrom } from 'rxjs';
import {
  defineQueue,
  InjectQueue,
  OnQueue,
  Queue,
  QueueContext,
  QueueHealthIndicator,
  QueueModule,
  RedisQueueClient,
  RedisQueueServer,
} from '#queue';
import { until } from '../support/until.js';
import { controllerOf, freshName, gate, useQueues } from './support/use-queues.js';

const queues = useQueues();

async function hybrid(metadata: Parameters<typeof Test.createTestingModule>[0], strategy?: RedisQueueServer) {
  const module = await Test.createTestingModule(metadata).compile();
  const app = module.createNestApplication<NestFastifyApplication>(new FastifyAdapter(), { logger: false });
  app.connectMicroservice({ strategy: strategy ?? app.get(RedisQueueServer) }, { inheritAppConfig: true });
  return app;
}

describe('QueueModule', () => {
  it('injects a typed queue in any module, whose listener gets events and answers requests', async () => {
    const lengths = defineQueue<{ text: string }, number>(freshName());
    const seen: unknown[] = [];
    @Module({ providers: [{ provide: 'URL', useValue: queues.topology.url }], exports: ['URL'] })
    class Configuration {}
    // The root module is described before the class that injects the queue is evaluated.
    const root = QueueModule.forRootAsync({
      imports: [Configuration],
      inject: ['URL'],
      useFactory: async (url: string) => ({ url }),
    });
    @Injectable()
    class Producer {
      constructor(@InjectQueue(lengths) readonly queue: Queue<typeof lengths>) {}
    }
    @Controller()
    class Listener {
      @OnQueue(lengths, { concurrency: 1 })
      measure({ text }: { text: string }, context: QueueContext) {
        seen.push([text, context.message.headers]);
        return text.length;
      }
    }
    @Module({ controllers: [Listener], providers: [Producer] })
    class Feature {}
    const app = await hybrid({ imports: [root, Feature] });
    await app.startAllMicroservices();
    await app.init();

    const { queue } = app.get(Producer);
    await queue.enqueue({ text: 'a' }, { headers: { from: 'test' } });
    await lastValueFrom(queue.client.emit(lengths, { text: 'bb' }));
    expect(await queue.send({ text: 'ccc' })).toBe(3);
    expect(seen).toEqual([
      ['a', { from: 'test' }],
      ['bb', {}],
      ['ccc', {}],
    ]);
    const client = app.get(RedisQueueClient);
    await app.close();
    expect(await firstValueFrom(client.status)).toBe('disconnected');
  });

  it('has health checks for Terminus', async () => {
    @Controller()
    class Health {
      constructor(
        private readonly health: HealthCheckService,
        private readonly queue: QueueHealthIndicator,
      ) {}
      @Get()
      @HealthCheck()
      check() {
        return this.health.check([
          () => this.queue.pingCheck('producer'),
          () => this.queue.consumingCheck('listeners'),
        ]);
      }
    }
    const imports = [QueueModule.forRoot({ url: queues.topology.url }), TerminusModule];
    const app = await hybrid({ imports, controllers: [Health] });
    await app.startAllMicroservices();
    await app.init();
    expect((await app.inject({ url: '/' })).json()).toMatchObject({
      status: 'ok',
      info: { producer: { status: 'up' }, listeners: { status: 'up' } },
    });
    await Promise.all([app.get(RedisQueueServer).close(), app.get(RedisQueueClient).close()]);
    const answer = await app.inject({ url: '/' });
    expect(answer.statusCode).toBe(503);
    expect(Object.keys(answer.json().error)).toEqual(['producer', 'listeners']);
    await app.close();
  });
});

describe('a hybrid application', () => {
  it('consumes nothing before its modules are initialised', async () => {
    const [queue, initialised] = [freshName(), gate()];
    const order: string[] = [];
    @Injectable()
    class Slow implements OnModuleInit {
      async onModuleInit() {
        await initialised.opened;
        order.push('initialised');
      }
    }
    await queues.client.enqueue(queue, 'backlog');
    const controllers = [controllerOf(queue, (data) => order.push(data))];
    const app = await hybrid(
      { controllers, providers: [Slow] },
      new RedisQueueServer({ url: queues.topology.url }),
    );
    await app.startAllMicroservices();
    const starting = app.init();
    expect(await queues.stats(queue)).toMatchObject({ waiting: 1, consumers: [] });
    initialised.open();
    await starting;
    await until(() => order.length === 2);
    expect(order).toEqual(['initialised', 'backlog']);
    await app.close();
  });

  it('serves queues that are known only at boot through one guarded listener', async () => {
    const [template, first, second] = [freshName(), freshName(), freshName()];
    const seen: string[] = [];
    @Controller()
    class Listener implements OnModuleInit {
      constructor(private readonly server: RedisQueueServer) {}
      onModuleInit() {
        this.server.expand(template, { [first]: {}, [second]: { attempts: 1 } });
      }
      @OnQueue(defineQueue<string>(template))
      @UseGuards({ canActivate: (context) => context.switchToRpc().getData() !== 'intruder' })
      handle(_: string, context: QueueContext) {
        seen.push(context.getPattern());
      }
    }
    const app = await hybrid({
      imports: [QueueModule.forRoot({ url: queues.topology.url })],
      controllers: [Listener],
    });
    await app.startAllMicroservices();
    await app.init();
    await queues.client.enqueue(first, 'guest');
    await queues.client.enqueueAll(second, ['guest', 'intruder']);
    await queues.idle([first, second]);
    expect(seen.sort()).toEqual([first, second].sort());
    expect(await queues.stats(second)).toMatchObject({ dead: 1 });
    expect(await queues.client.inspector.queues()).not.toContain(template);
    await app.close();
  });
});

describe('a ValidationPipe', () => {
  class Signup {
    @IsEmail() email!: string;
  }
  const pipe = new ValidationPipe({ transform: true, whitelist: true });

  it('checks each message of a batch, and leaves the context alone', async () => {
    const signups = defineQueue<Signup>(freshName());
    const stored: unknown[] = [];
    @Controller()
    class Listener {
      @OnQueue(signups, { batch: 10, itemType: Signup })
      store(batch: Signup[], context: QueueContext) {
        stored.push(
          ...batch.map((each, index) => [
            each instanceof Signup,
            { ...each },
            context.messages[index].attempt,
          ]),
        );
      }
    }
    const emails = ['a@example.com', 'nonsense', 'b@example.com'];
    await queues.client.enqueueAll(
      signups.name,
      emails.map((email) => ({ email, admin: true })),
    );
    await queues.boot({ controllers: [Listener], providers: [{ provide: APP_PIPE, useValue: pipe }] });
    await queues.idle(signups.name);
    expect(stored).toEqual([
      [true, { email: 'a@example.com' }, 1],
      [true, { email: 'b@example.com' }, 1],
    ]);
    expect((await queues.client.inspector.deadLetters(signups.name)).letters).toMatchObject([
      { error: { message: 'email must be an email' } },
    ]);
  });

  it('stops the boot when it would check nothing in a batch', async () => {
    @Controller()
    class OnMethod {
      @EventPattern<string>('unchecked', { batch: 10 })
      @UsePipes(ValidationPipe)
      store(@Payload() _batch: Signup[]) {}
    }
    @Controller()
    class Global {
      @EventPattern<string>('unchecked', { batch: 10 })
      store(_batch: Signup[]) {}
    }
    await expect(queues.boot({ controllers: [OnMethod] })).rejects.toThrow('Add the option itemType');
    await expect(
      queues.boot({ controllers: [Global], providers: [{ provide: APP_PIPE, useValue: pipe }] }),
    ).rejects.toThrow('Add the option itemType');
    await queues.boot({ controllers: [Global] });
  });
});
