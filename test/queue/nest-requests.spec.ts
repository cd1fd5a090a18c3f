import { Controller, UseInterceptors } from '@nestjs/common';
import { Ctx, MessagePattern, Payload } from '@nestjs/microservices';
import { concat, EMPTY, finalize, firstValueFrom, lastValueFrom, NEVER, of, throwError, toArray } from 'rxjs';
import { type ListenerOptions, type QueueContext, QueueRecord, ReplyTimeoutError } from '#queue';
import { startProxy } from '../support/tcp-proxy.js';
import { until } from '../support/until.js';
import { freshName, gate, QUICK_RETRIES, useQueues } from './support/use-queues.js';

const queues = useQueues('single');

function serve(
  queue: string,
  answer: (data: any, context: QueueContext) => unknown,
  options: ListenerOptions = {},
  intercepted = false,
  serverOptions = {},
) {
  @Controller()
  class Responder {
    @MessagePattern(queue, { ...QUICK_RETRIES, ...options })
    @UseInterceptors(...(intercepted ? [{ intercept: (_: unknown, next: any) => next.handle() }] : []))
    answer(@Payload() data: unknown, @Ctx() context: object) {
      return answer(data, context as QueueContext);
    }
  }
  return queues.boot({ controllers: [Responder] }, serverOptions);
}

describe.each([false, true])(
  'a call that outlasts its timeout (behind an interceptor: %s)',
  (intercepted) => {
    it('is an error for its sender, keeps its slot, and is never run again', async () => {
      const [queue, finished] = [freshName(), gate()];
      const started: string[] = [];
      const answer = (name: string) => started.push(name) && finished.opened.then(() => name);
      await serve(queue, answer, { timeout: 100, concurrency: 1 }, intercepted);
      await expect(lastValueFrom(queues.client.send(queue, 'slow'))).rejects.toMatchObject({
        message: expect.stringContaining('100 ms'),
      });
      const second = lastValueFrom(queues.client.send(queue, 'second'));
      await until(async () => (await queues.stats(queue)).enqueued === 2);
      expect(started).toEqual(['slow']);
      finished.open();
      expect(await second).toBe('second');
      await queues.idle(queue, true);
      expect(started).toEqual(['slow', 'second']);
      expect(await queues.stats(queue)).toMatchObject({ dead: 0 });
    });

    it('has its endless stream stopped', async () => {
      const [queue, stopped] = [freshName(), jest.fn()];
      await serve(queue, () => concat(of(1), NEVER).pipe(finalize(stopped)), { timeout: 100 }, intercepted);
      await expect(lastValueFrom(queues.client.send(queue, 0))).rejects.toMatchObject({ status: 'error' });
      await queues.idle(queue, true);
      expect(stopped).toHaveBeenCalledTimes(1);
    });
  },
);

it('does not start a request again beside a silent process that may still be running it', async () => {
  const [queue, finished, started] = [freshName(), gate(), jest.fn()];
  const proxy = await startProxy(queues.topology.url);
  let id = '';
  const answer = (_: unknown, { message }: QueueContext) => started((id = message.id)) ?? finished.opened;
  const { app } = await serve(queue, answer, {}, false, { url: proxy.url, lease: 1000, timeout: 30_000 });
  const sender = queues.client.send(queue, 0).subscribe();
  await until(() => started.mock.calls.length === 1);
  // The first process renews its lease once more, so it is known to have taken the request.
  await new Promise<void>((resolve) => proxy.after(/"holding":1/, resolve));
  proxy.silence();
  await serve(queue, answer);
  await until(async () => started.mock.calls.length > 1 || (await queues.client.job(queue, id)) === null);
  expect(started).toHaveBeenCalledTimes(1);
  sender.unsubscribe();
  finished.open();
  proxy.heal();
  await app.close();
  await proxy.close();
});

describe('a request that its sender gave up', () => {
  it('leaves Redis although nobody serves its queue', async () => {
    const queue = freshName();
    await expect(lastValueFrom(queues.connect({ replyTimeout: 50 }).send(queue, 'a secret'))).rejects.toThrow(
      ReplyTimeoutError,
    );
    await until(async () => (await queues.client.command(queue, 'EXISTS', queue)) === 0);
  });

  it('leaves Redis although its sender could not withdraw it, and nothing touches its queue', async () => {
    const [queue, proxy] = [freshName(), await startProxy(queues.topology.url)];
    const sender = queues.connect({ url: proxy.url, replyTimeout: 60_000 });
    for (const options of [{}, { priority: 1 }, { orderKey: 'k' }, { orderKey: 'k' }])
      sender.send(queue, new QueueRecord('a secret', options)).subscribe({ error: () => undefined });
    await until(async () => (await queues.stats(queue)).waiting === 4);
    await proxy.close();
    await queues.client.inspector.advanceClock(60_001);
    await queues.connect().connect();
    const holdsRequests = (key: string) => key === queue || /:(lines|lanes)$/.test(key);
    await until(async () => !(await queues.keysLike(queue)).some(holdsRequests));
  });

  it('is not run, when the sender unsubscribed or closed', async () => {
    const [queue, answer, client] = [freshName(), jest.fn(), queues.connect()];
    const subscription = client.send(queue, 1).subscribe();
    const cutOff = expect(lastValueFrom(client.send(queue, 2))).rejects.toThrow('closed before');
    await until(async () => (await queues.stats(queue)).waiting === 2);
    subscription.unsubscribe();
    await client.close();
    await cutOff;
    await serve(queue, answer);
    await queues.idle(queue, true);
    expect(answer).not.toHaveBeenCalled();
  });

  it('has its signal aborted if it is running', async () => {
    const [queue, stopped] = [freshName(), jest.fn()];
    await serve(queue, () => concat(of('first'), NEVER).pipe(finalize(stopped)));
    expect(await firstValueFrom(queues.client.send(queue, 0))).toBe('first');
    await until(() => stopped.mock.calls.length === 1);
    await queues.idle(queue, true);
  });
});

describe('a sender', () => {
  it('gets an error for a falsy error and for a reply that cannot be sent', async () => {
    const queue = freshName();
    const answers: Record<string, unknown> = { bigint: 1n, huge: 'x'.repeat(9 * 2 ** 20), late: of(1, 2n) };
    await serve(queue, (kind) => answers[kind] ?? throwError(() => undefined));
    for (const kind of ['falsy', 'bigint', 'huge', 'late'])
      await expect(lastValueFrom(queues.client.send(queue, kind))).rejects.toMatchObject({ status: 'error' });
  });

  it('gets ten replies of 7 MB at once, and a stream of large and small ones in order', async () => {
    const [queue, large] = [freshName(), 'x'.repeat(7_000_000)];
    const answer = (kind: string) => (kind === 'stream' ? of(large, 'a', Buffer.alloc(20_000), 'b') : large);
    // All 70 MB go to Redis's disk at once, which can take longer than the usual timeout.
    const patient = { timeout: 20_000 };
    await serve(queue, answer, {}, false, patient);
    const client = queues.connect(patient);
    const replies = Array.from({ length: 10 }, () => lastValueFrom(client.send<string>(queue, 'one')));
    expect((await Promise.all(replies)).map(({ length }) => length)).toEqual(Array(10).fill(7_000_000));
    const lengths: number[] = [];
    await client.send<string>(queue, 'stream').forEach(({ length }) => lengths.push(length));
    expect(lengths).toEqual([7_000_000, 1, 20_000, 1]);
    expect(await queues.keysLike('paybelt:reply:')).toEqual([]);
  });

  it('completes empty only for an empty stream', async () => {
    const queue = freshName();
    await serve(queue, () => EMPTY);
    expect(await lastValueFrom(queues.client.send(queue, 0).pipe(toArray()))).toEqual([]);
  });

  it('is answered by another process when the first shuts down before it replied', async () => {
    const queue = freshName();
    const { app } = await serve(queue, () => NEVER);
    const reply = lastValueFrom(queues.client.send(queue, 0));
    await until(async () => (await queues.stats(queue)).active === 1);
    await app.close();
    await serve(queue, () => 'second');
    expect(await reply).toBe('second');
  });

  it('gets an error, and no repeats, when a stream starts over', async () => {
    const [queue, received] = [freshName(), [] as number[]];
    const { app } = await serve(queue, () => concat(of(1, 2), NEVER));
    const failure = new Promise((error) =>
      queues.client.send(queue, 0).subscribe({ next: (n) => received.push(n), error }),
    );
    await until(() => received.length === 2);
    await app.close();
    await serve(queue, () => of(1, 2, 3));
    expect(await failure).toMatchObject({ message: expect.stringContaining('interrupted') });
    expect(received).toEqual([1, 2]);
  });

  it('is not answered twice by a listener that snoozes', async () => {
    const [queue, calls] = [freshName(), jest.fn()];
    await serve(queue, (_, context) => calls(context.snooze(1)));
    await lastValueFrom(queues.client.send(queue, 0));
    await queues.idle(queue, true);
    expect(calls).toHaveBeenCalledTimes(1);
  });

  it('cannot ask for a delay', () =>
    expect(lastValueFrom(queues.client.send('any', new QueueRecord(0, { delay: 5 })))).rejects.toThrow(
      'takes no delay',
    ));
});
