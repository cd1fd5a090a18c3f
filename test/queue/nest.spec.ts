import {
  BadRequestException,
  Catch,
  Controller,
  Get,
  Inject,
  Injectable,
  Logger,
  Scope,
  UseFilters,
  UseGuards,
  UseInterceptors,
} from '@nestjs/common';
import {
  ClientsModule,
  CONTEXT,
  EventPattern,
  MessagePattern,
  Payload,
  RpcException,
  Transport,
} from '@nestjs/microservices';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { firstValueFrom, lastValueFrom, map, of, throwError, timer, toArray } from 'rxjs';
import { REDIS_QUEUE, RedisQueueClient, RedisQueueServer } from '#queue';
import { until } from '../support/until.js';
import { controllerOf, freshName, useQueues } from './support/use-queues.js';

const queues = useQueues();

async function errorsOf(queue: string) {
  await queues.idle(queue, true);
  return (await queues.client.inspector.deadLetters(queue)).letters.map(({ error, attempts }) => ({
    ...error,
    attempts,
  }));
}

describe('the pipeline', () => {
  it('runs guards, pipes and interceptors, and the handler once', async () => {
    const queue = freshName();
    const calls: unknown[] = [];
    const double = {
      transform: (n: unknown) => {
        if (typeof n !== 'number') throw new BadRequestException(['n must be a number', 'n must be small']);
        return n * 2;
      },
    };
    @Controller()
    class Listener {
      @EventPattern(queue, { attempts: 2, backoff: { first: 1 } })
      @UseGuards({ canActivate: (context) => context.switchToRpc().getData() !== 'intruder' })
      @UseInterceptors({
        intercept: (_, next) => next.handle().pipe(map((result) => calls.push(`after ${result}`))),
      })
      handle(@Payload(double) n: number) {
        calls.push(n);
        if (n === 26) throw new TypeError('unlucky');
        return timer(20).pipe(map(() => n));
      }
    }
    await queues.boot({ controllers: [Listener] });
    await queues.client.enqueueAll(queue, [21, 13, 'intruder', 'text']);
    const errors = await errorsOf(queue);
    expect(errors.toSorted((a, b) => a.message.localeCompare(b.message))).toMatchObject([
      { message: 'Forbidden resource', attempts: 2 },
      { message: 'n must be a number; n must be small', attempts: 1 },
      { message: 'unlucky', name: 'TypeError', attempts: 2 },
    ]);
    expect(calls.sort()).toEqual([26, 26, 42, 'after 42']);
  });

  it('lets a filter swallow or replace an error, and logs no error text', async () => {
    const queue = freshName();
    @Catch(RangeError)
    class Filter {
      catch(error: Error) {
        return error.message === 'harmless' ? of(null) : throwError(() => ({ code: 7 }));
      }
    }
    @Controller()
    class Listener {
      @EventPattern(queue, { attempts: 1 })
      @UseFilters(Filter)
      handle(message: string) {
        if (message === 'rpc') throw new RpcException({ reason: 'structured' });
        throw message === 'private' ? new Error('a private name') : new RangeError(message);
      }
    }
    const logged = jest.spyOn(Logger.prototype, 'error');
    await queues.boot({ controllers: [Listener] });
    await queues.client.enqueueAll(queue, ['harmless', 'harmful', 'rpc', 'private']);
    const messages = (await errorsOf(queue)).map(({ message }) => message).sort();
    expect(messages).toEqual(['a private name', '{ code: 7 }', "{ reason: 'structured' }"]);
    expect(logged).toHaveBeenCalledTimes(3);
    expect(logged.mock.calls.join()).not.toContain('private');
    logged.mockRestore();
  });

  it('builds request-scoped providers for each message, and runs the processing hooks', async () => {
    const queue = freshName();
    const seen: unknown[] = [];
    @Injectable({ scope: Scope.REQUEST })
    class PerMessage {
      constructor(@Inject(CONTEXT) readonly request: { data: number }) {}
    }
    @Controller()
    class Listener {
      constructor(private readonly own: PerMessage) {}
      @EventPattern(queue, { attempts: 1, concurrency: 1 })
      handle(n: number) {
        seen.push(this.own.request.data);
        if (n === 2) throw new Error('scoped');
      }
    }
    const { server } = await queues.boot({ controllers: [Listener], providers: [PerMessage] });
    server.setOnProcessingStartHook((_id, _context, done) => void (seen.push('start') && done()));
    server.setOnProcessingEndHook(() => void seen.push('end'));
    await queues.client.enqueueAll(queue, [1, 2]);
    expect(await errorsOf(queue)).toMatchObject([{ message: 'scoped' }]);
    expect(seen).toEqual(['start', 1, 'end', 'start', 2, 'end']);
  });
});

describe('send', () => {
  @Controller()
  class Maths {
    @MessagePattern({ cmd: 'sum' })
    sum(numbers: number[]) {
      return numbers.reduce((a, b) => a + b);
    }
    @MessagePattern('count')
    count() {
      return of(1, 2, 3);
    }
    @MessagePattern('fail')
    fail(kind: string) {
      throw kind === 'rpc' ? new RpcException('refused') : new Error('internal detail');
    }
    @EventPattern('event')
    event() {}
  }

  it('gets replies, streams and errors', async () => {
    await queues.boot({ controllers: [Maths] });
    const send = (pattern: unknown, data: unknown) =>
      lastValueFrom(queues.client.send(pattern, data).pipe(toArray()));
    expect(
      await Promise.all([send({ cmd: 'sum' }, [1, 2]), send({ cmd: 'sum' }, [0]), send('count', {})]),
    ).toEqual([[3], [0], [1, 2, 3]]);
    await expect(send('fail', 'rpc')).rejects.toEqual({ status: 'error', message: 'refused' });
    await expect(send('fail', 'bug')).rejects.toEqual({ status: 'error', message: 'Internal server error' });
    await expect(send('event', 1)).rejects.toMatchObject({
      message: expect.stringContaining('gives no reply'),
    });
    await queues.idle('fail');
    expect(await queues.stats('fail')).toMatchObject({ completed: 2, dead: 0, delayed: 0 });
  });
});

describe('an application', () => {
  it('can be hybrid, with a client from ClientsModule.registerAsync, and leaves other transports their handlers', async () => {
    const queue = freshName();
    const received: unknown[] = [];
    @Controller()
    class Both {
      constructor(@Inject('QUEUE') private readonly client: RedisQueueClient) {}
      @Get()
      start() {
        return this.client.emit(queue, 'hello');
      }
      @EventPattern(queue, REDIS_QUEUE)
      handle(data: string) {
        received.push(data);
      }
      @EventPattern('elsewhere', Transport.TCP)
      other() {}
    }
    const { url } = queues.topology;
    const clients = ClientsModule.registerAsync([
      { name: 'QUEUE', useFactory: () => ({ customClass: RedisQueueClient, options: { url } }) },
    ]);
    const module = await Test.createTestingModule({ imports: [clients], controllers: [Both] }).compile();
    const app = module.createNestApplication<NestFastifyApplication>(new FastifyAdapter(), { logger: false });
    const service = app.connectMicroservice(
      { strategy: new RedisQueueServer({ url }) },
      { inheritAppConfig: true },
    );
    await app.startAllMicroservices();
    await app.init();

    expect((await app.inject({ url: '/' })).json()).toMatchObject({ duplicate: false });
    await queues.idle(queue);
    expect(received).toEqual(['hello']);
    expect(await queues.client.inspector.queues()).not.toContain('elsewhere');
    const client = app.get<RedisQueueClient>('QUEUE');
    await until(async () => (await firstValueFrom(client.status)) === 'connected');
    expect(await firstValueFrom(service.status)).toBe('connected');
    for (const each of [client, service]) expect(await each.unwrap<{ ping(): string }>().ping()).toBe('PONG');
    await app.close();
    expect([await firstValueFrom(client.status), await firstValueFrom(service.status)]).toEqual([
      'disconnected',
      'disconnected',
    ]);
  });

  it('hears of handled calls and dead letters', async () => {
    const queue = freshName();
    const { server } = await queues.listen(queue, (n) => n === 2 && Promise.reject(new Error('two')), {
      attempts: 1,
    });
    const [handled, dead] = [jest.fn(), jest.fn()];
    server.on('handled', handled);
    server.on('deadLetter', dead);
    const [, { id }] = await queues.client.enqueueAll(queue, [1, 2]);
    await queues.idle(queue);
    expect(
      handled.mock.calls
        .flat()
        .filter((event) => event.queue === queue)
        .map(({ failed }) => failed)
        .sort(),
    ).toEqual([0, 1]);
    expect(dead.mock.calls).toMatchObject([[{ queue, id, error: { message: 'two' } }]]);
  });

  it('is refused at boot with two listeners for a queue', async () => {
    const controllers = [controllerOf('twice', jest.fn()), controllerOf('twice', jest.fn())];
    await expect(queues.boot({ controllers })).rejects.toThrow('"twice" has two listeners');
  });

  it.each([
    [{ concurency: 3 }, 'unknown option "concurency"'],
    [{ batch: 0 }, 'batch must be a whole number'],
    [{ timeout: '5' }, 'timeout must be a whole number'],
    [{ private: true }, 'without an exchange'],
    [{ linger: 5 }, 'linger without batch'],
    [{ backoff: { first: 9, max: 1 } }, 'backoff.first must not be above'],
    [{ exchange: 'x', topics: ['payment*'] }, 'stands alone'],
  ])('is refused at boot with the options %j', (options, message) =>
    expect(queues.listen('wrong', jest.fn(), options as never)).rejects.toThrow(message),
  );
});
