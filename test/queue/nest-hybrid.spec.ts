// A queue's listeners inside an ordinary HTTP application.
import {
  type ArgumentsHost,
  Catch,
  Controller,
  type ExecutionContext,
  Inject,
  Injectable,
  Logger,
  type ModuleMetadata,
  type Provider,
  Scope,
  Sse,
  UnauthorizedException,
  UseGuards,
} from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_INTERCEPTOR } from '@nestjs/core';
import { BaseRpcExceptionFilter, CONTEXT } from '@nestjs/microservices';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { NEVER, startWith } from 'rxjs';
import { defineQueue, OnQueue, PermanentError, RedisQueueServer, type RedisQueueServerOptions } from '#queue';
import { until } from '../support/until.js';
import { controllerOf, freshName, gate, QUICK_RETRIES, useQueues } from './support/use-queues.js';

const queues = useQueues();
const apps: NestFastifyApplication[] = [];
afterEach(async () => {
  await Promise.all(apps.splice(0).map((app) => app.close()));
  jest.restoreAllMocks();
});

async function hybrid(metadata: ModuleMetadata, options: Partial<RedisQueueServerOptions> = {}) {
  const module = await Test.createTestingModule(metadata).compile();
  const app = module.createNestApplication<NestFastifyApplication>(new FastifyAdapter(), { logger: false });
  const server = new RedisQueueServer({ url: queues.topology.url, ...options });
  app.connectMicroservice({ strategy: server }, { inheritAppConfig: true });
  await app.startAllMicroservices();
  apps.push(await app.init());
  return { app, server };
}

async function deadLettersOf(queue: string) {
  await queues.idle(queue, true);
  return (await queues.client.inspector.deadLetters(queue)).letters;
}

it('runs @OnQueue on a provider, once under an alias, with its guards and in request scope', async () => {
  const [doubles, scoped] = [
    defineQueue<number, number>(freshName()),
    defineQueue<number, number>(freshName()),
  ];
  @Injectable()
  class Positive {
    canActivate(context: ExecutionContext) {
      return context.switchToRpc().getData() > 0;
    }
  }
  @Injectable()
  class Doubler {
    @OnQueue(doubles)
    @UseGuards(Positive)
    double(n: number) {
      return 2 * n;
    }
  }
  @Injectable({ scope: Scope.REQUEST })
  class Scoped {
    constructor(@Inject(CONTEXT) private readonly request: { data: number }) {}

    @OnQueue(scoped)
    read() {
      return this.request.data;
    }
  }
  await hybrid({ providers: [Doubler, Scoped, { provide: 'alias', useExisting: Doubler }] });
  expect(await queues.client.queue(doubles).send(4)).toBe(8);
  await expect(queues.client.queue(doubles).send(-4)).rejects.toThrow('Forbidden');
  expect(await Promise.all([1, 2].map((n) => queues.client.queue(scoped).send(n)))).toEqual([1, 2]);
});

it('passes global guards and interceptors that are written for HTTP, and obeys those that know messages', async () => {
  const [queue, received] = [freshName(), [] as string[]];
  const requestOf = (context: ExecutionContext) => context.switchToHttp().getRequest();
  const guards = [
    (context: ExecutionContext) => !!requestOf(context).headers.authorization,
    (context: ExecutionContext) => !!requestOf(context).user,
    async (context: ExecutionContext) =>
      requestOf(context).user ?? Promise.reject(new UnauthorizedException()),
    (context: ExecutionContext) => requestOf(context) !== 'barred' || context.getType() !== 'rpc',
  ];
  const intercept = (context: ExecutionContext) => context.switchToHttp().getResponse().header('a', 'b');
  await hybrid({
    controllers: [controllerOf(queue, (name) => received.push(name), { attempts: 1 })],
    providers: [
      ...guards.map((canActivate) => ({ provide: APP_GUARD, useValue: { canActivate } })),
      { provide: APP_INTERCEPTOR, useValue: { intercept } },
    ],
  });
  await queues.client.enqueueAll(queue, ['welcome', 'barred']);
  expect(await deadLettersOf(queue)).toMatchObject([{ preview: '"barred"' }]);
  expect(received).toEqual(['welcome']);
});

it.each<[string, (error: unknown, host: ArgumentsHost) => unknown]>([
  ['answers an HTTP request', (_, host) => host.switchToHttp().getResponse().status(500)],
  ['only reports', () => undefined],
  ['only reports, asynchronously', async () => undefined],
  ["ends in Nest's own", (error, host) => new BaseRpcExceptionFilter().catch(error, host)],
])('keeps the real error behind a catch-all filter that %s', async (_, behave) => {
  const [queue, seen] = [freshName(), jest.fn(behave)];
  @Catch()
  class Filter {
    catch = seen;
  }
  const fail = (kind: string) =>
    Promise.reject(new (kind === 'permanent' ? PermanentError : RangeError)(kind));
  const filter: Provider = { provide: APP_FILTER, useClass: Filter };
  await hybrid({
    controllers: [controllerOf(queue, fail, { attempts: 2, ...QUICK_RETRIES })],
    providers: [filter],
  });
  await queues.client.enqueueAll(queue, ['permanent', 'passing']);
  expect(await deadLettersOf(queue)).toMatchObject([
    { attempts: 2, error: { name: 'RangeError', message: 'passing' } },
    { attempts: 1, error: { name: 'PermanentError', message: 'permanent' } },
  ]);
  expect(seen).toHaveBeenCalledTimes(3);
});

it('stops claiming as soon as the shutdown begins, however long the rest of it takes', async () => {
  const [queue, listener, began, held] = [freshName(), jest.fn(), gate(), gate()];
  const beforeApplicationShutdown = () => (began.open(), held.opened);
  const { app, server } = await hybrid({
    controllers: [controllerOf(queue, listener)],
    providers: [{ provide: 'slow', useValue: { beforeApplicationShutdown } }],
  });
  const closed = app.close();
  await began.opened;
  const wasConsuming = server.isConsuming();
  await queues.client.enqueue(queue, 1);
  held.open();
  await closed;
  expect([wasConsuming, listener.mock.calls, (await queues.stats(queue)).waiting]).toEqual([false, [], 1]);
});

it('finishes its running call and claims no more while an open SSE stream holds the shutdown up', async () => {
  @Controller()
  class Events {
    @Sse()
    stream() {
      return NEVER.pipe(startWith({ data: 'open' }));
    }
  }
  const [queue, finished, started] = [freshName(), gate(), [] as string[]];
  const listener = controllerOf(queue, (name) => started.push(name) && finished.opened);
  const { app, server } = await hybrid({ controllers: [Events, listener] });
  await app.listen(0, '127.0.0.1');
  const stream = (await fetch(await app.getUrl())).body!.getReader();
  await stream.read();
  await queues.client.enqueue(queue, 'running');
  await until(() => started.length === 1);

  const closed = app.close();
  await until(() => !server.isConsuming());
  await queues.client.enqueue(queue, 'too late');
  finished.open();
  await until(async () => (await queues.stats(queue)).consumers.length === 0);
  expect([started, await queues.stats(queue)]).toMatchObject([['running'], { completed: 1, waiting: 1 }]);
  await stream.cancel().catch(() => undefined);
  app.getHttpServer().closeAllConnections();
  await closed;
});

it.each([true, false])(
  "rejects a send with the listener's Error, and logs its text if errorText is %s",
  async (errorText) => {
    const failing = defineQueue<number>(freshName());
    @Injectable()
    class Listener {
      @OnQueue(failing, { attempts: 1 })
      fail() {
        throw new RangeError('No such tenant');
      }
    }
    const logged = jest.spyOn(Logger.prototype, 'error');
    await hybrid({ providers: [Listener] }, { errorText });
    const error: unknown = await queues.client
      .queue(failing)
      .send(1)
      .catch((thrown) => thrown);
    expect(error).toBeInstanceOf(Error);
    expect(error).toMatchObject({ name: 'RangeError', message: 'No such tenant' });
    await queues.client.enqueue(failing, 2);
    await queues.idle(failing.name);
    const ending = errorText ? '(RangeError: No such tenant)' : '(RangeError)';
    expect(logged.mock.calls).toEqual(Array(2).fill([expect.stringContaining(ending)]));
  },
);
