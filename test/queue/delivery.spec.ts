import { once } from 'node:events';
import fc from 'fast-check';
import { lastValueFrom } from 'rxjs';
import {
  DependencyDownError,
  IdConflictError,
  MessageTooLargeError,
  PermanentError,
  type QueueContext,
  QueueRecord,
  QueueUnavailableError,
} from '#queue';
import { until } from '../support/until.js';
import { ascending, freshName, gate, QUICK_RETRIES, range, useQueues } from './support/use-queues.js';

const queues = useQueues();

describe('emit', () => {
  it('delivers in order what was emitted before any listener ran', async () => {
    const queue = freshName();
    await Promise.all(range(2500).map((n) => lastValueFrom(queues.client.emit(queue, n))));
    const received = await queues.collect(queue);
    await queues.idle(queue);
    expect(received).toEqual(range(2500));
    expect(await queues.stats(queue)).toMatchObject({
      enqueued: 2500,
      completed: 2500,
      waiting: 0,
      active: 0,
    });
  });

  it('is hot, and gives its receipt to a late subscriber', async () => {
    const queue = freshName();
    const received = await queues.collect(queue);
    const emitted = queues.client.emit(queue, 'early');
    await until(() => received.length === 1);
    expect(await lastValueFrom(emitted)).toEqual({ id: expect.any(String), duplicate: false });
  });

  it('carries any JSON, bytes, ids, keys and headers unchanged', async () => {
    const queue = freshName();
    const seen = new Map();
    await queues.listen(queue, (data, { message: { id, orderKey, headers } }) =>
      seen.set(id, { data, orderKey, headers }),
    );
    const label = fc.string({ unit: 'grapheme', minLength: 1, maxLength: 20 });
    const data = fc.oneof(
      fc.jsonValue({ stringUnit: 'binary' }),
      fc.uint8Array().map((bytes) => Buffer.from(bytes)),
    );
    const message = fc.record({
      data,
      orderKey: label,
      headers: fc.dictionary(label, fc.string({ unit: 'binary' })),
    });
    const samples = fc.sample(fc.tuple(label, message), { seed: 7, numRuns: 300 });
    await queues.client.enqueueAll(
      queue,
      samples.map(
        ([id, { data, ...options }], n) =>
          new QueueRecord(data, { ...options, id: `${n}/${id}`, delay: n % 3 }),
      ),
    );
    await queues.idle(queue, true);
    samples.forEach(([id, sent], n) =>
      expect(JSON.stringify(seen.get(`${n}/${id}`))).toBe(JSON.stringify(sent)),
    );
  });

  it('takes more in one call than Lua can unpack at once', async () => {
    const queue = freshName();
    await queues.client.enqueueAll(
      queue,
      range(9000).map((n) => new QueueRecord(n, { id: `id${n}` })),
    );
    const batches = await queues.collect(queue, { batch: 9000, maxBytes: 2 ** 28 });
    await queues.idle(queue);
    expect(batches.flat()).toEqual(range(9000));
  });

  it.each([
    ['a message past the size limit', 'é'.repeat(600), MessageTooLargeError],
    ['no data', undefined, /needs data/],
    ['an id with a line break', new QueueRecord(1, { id: 'a\nb' }), /control characters/],
    ['a negative delay', new QueueRecord(1, { delay: -1 }), /delay must be/],
    ['an invalid date', new QueueRecord(1, { delay: new Date('never') }), /delay must be/],
    ['a fingerprint without an id', new QueueRecord(1, { fingerprint: 'f' }), /needs an id/],
  ])('refuses %s', async (_, data, error) => {
    const queue = freshName();
    await expect(lastValueFrom(queues.connect({ maxMessageBytes: 1000 }).emit(queue, data))).rejects.toThrow(
      error,
    );
    expect(await queues.stats(queue)).toMatchObject({ waiting: 0, delayed: 0 });
  });

  it('leaves nothing half done when the list has the wrong type', async () => {
    const queue = freshName();
    await queues.client.command(queue, 'SET', queue, 'text');
    await expect(queues.client.enqueue(queue, new QueueRecord(1, { id: 'a' }))).rejects.toThrow('WRONGTYPE');
    expect(await queues.client.lookup(queue, 'a')).toBeNull();
    await queues.client.command(queue, 'DEL', queue);
  });

  it('still sends what was emitted just before close', async () => {
    const [queue, client] = [freshName(), queues.connect()];
    client.emit(queue, 'last');
    await client.close();
    expect((await queues.stats(queue)).waiting).toBe(1);
  });
});

describe('dedupe', () => {
  const record = (id: string, fingerprint?: string) => new QueueRecord(id, { id, fingerprint });

  it('drops a repeat in the same turn, while waiting and after finishing', async () => {
    const queue = freshName();
    const repeat = async () => (await queues.client.enqueue(queue, record('a'))).duplicate;
    expect(await Promise.all([repeat(), repeat()])).toEqual([false, true]);
    expect(await queues.client.lookup(queue, 'a')).toEqual({ state: 'waiting', fingerprint: '' });
    const received = await queues.collect(queue);
    await queues.idle(queue);
    expect(await repeat()).toBe(true);
    expect(await queues.client.lookup(queue, 'a')).toMatchObject({ state: 'done' });
    expect(received).toEqual(['a']);
  });

  it('refuses a whole group for one conflict, and spares its neighbours', async () => {
    const queue = freshName();
    await queues.client.enqueue(queue, record('a', 'one'));
    const [known, inner, neighbour] = await Promise.allSettled([
      queues.client.enqueueAll(queue, [record('b', 'x'), record('a', 'two')]),
      queues.client.enqueueAll(queue, [record('c', 'x'), record('d'), record('c', 'y')]),
      queues.client.enqueue(queue, record('b', 'y')),
    ]);
    expect(known).toMatchObject({ reason: expect.any(IdConflictError) });
    expect([known, inner]).toMatchObject([
      { reason: { id: 'a', index: 1 } },
      { reason: { id: 'c', index: 2 } },
    ]);
    expect(neighbour).toMatchObject({ value: { duplicate: false } });
    expect((await queues.stats(queue)).waiting).toBe(2);
  });

  it('forgets finished ids past the limit and past the window, but never a waiting one', async () => {
    const queue = freshName();
    await queues.collect(queue, { dedupeLimit: 2, dedupeWindow: 60_000 });
    await queues.client.enqueue(queue, new QueueRecord(0, { id: 'later', delay: 1e9 }));
    for (const id of ['a', 'b', 'c']) {
      await queues.client.enqueue(queue, record(id));
      await queues.idle(queue);
    }
    const known = () =>
      Promise.all(['a', 'b', 'c', 'later'].map(async (id) => !!(await queues.client.lookup(queue, id))));
    expect(await known()).toEqual([false, true, true, true]);
    await queues.client.inspector.advanceClock(60_001);
    expect(await known()).toEqual([false, false, false, true]);
  });
});

describe('listeners', () => {
  it('run no more calls at once than their concurrency', async () => {
    const [queue, { open, opened }] = [freshName(), gate()];
    let [running, most] = [0, 0];
    await queues.client.enqueueAll(queue, range(50));
    await queues.listen(
      queue,
      async () => {
        most = Math.max(most, ++running);
        await opened;
        running--;
      },
      { concurrency: 7 },
    );
    await until(async () => running >= 7 && (await queues.stats(queue)).active === 7);
    open();
    await queues.idle(queue);
    expect(most).toBe(7);
  });

  it('share a queue between replicas, each message once', async () => {
    const queue = freshName();
    const replicas = await Promise.all(range(3).map(() => queues.collect<number>(queue, { concurrency: 5 })));
    await queues.client.enqueueAll(queue, range(1000));
    await queues.idle(queue);
    expect(ascending(replicas.flat())).toEqual(range(1000));
    expect(replicas.filter(({ length }) => length > 0).length).toBeGreaterThan(1);
  });

  it('that were quick and turn slow give back what they read ahead', async () => {
    const [queue, { open, opened }] = [freshName(), gate()];
    await queues.client.enqueueAll(queue, range(3000));
    await queues.listen(queue, (n: number) => n >= 2000 && opened, { concurrency: 2 });
    await until(async () => {
      const { completed, active, waiting } = await queues.stats(queue);
      return completed === 2000 && active === 2 && waiting === 998;
    });
    open();
    await queues.idle(queue);
    expect((await queues.stats(queue)).completed).toBe(3000);
  });

  it('get batches that are bounded by bytes too', async () => {
    const queue = freshName();
    await queues.client.enqueueAll(
      queue,
      range(20).map((n) => Buffer.alloc(100_000, n)),
    );
    const batches = await queues.collect<Buffer[]>(queue, { batch: 500, maxBytes: 250_000 });
    await queues.idle(queue);
    expect(batches.flat().map((bytes) => bytes[0])).toEqual(range(20));
    expect(Math.max(...batches.map(({ length }) => length))).toBe(3);
  });

  it('leave only the totals in Redis once a queue has drained', async () => {
    const queue = freshName();
    await queues.listen(
      queue,
      (n: number, { message }) => {
        if (message.attempt === 1 && n % 7 === 0) throw new Error('once');
      },
      { ...QUICK_RETRIES, dedupeWindow: 0 },
    );
    const options = (n: number) => ({ id: `id${n}`, orderKey: `key${n % 9}`, delay: n % 4 });
    await queues.client.enqueueAll(
      queue,
      range(300).map((n) => new QueueRecord(n, options(n))),
    );
    await queues.idle(queue, true);
    expect(await queues.keysLike(queue)).toEqual([`{${queue}}:meta`]);
  });
});

describe('failures', () => {
  it('retry with growing, jittered waits, then keep the real error', async () => {
    const queue = freshName();
    const attempts: number[] = [];
    await queues.listen(
      queue,
      (_, { message }) => {
        attempts.push(message.attempt);
        throw new RangeError('the real reason', { cause: new Error('underneath') });
      },
      { attempts: 3, backoff: { first: 100_000, max: 1e6 } },
    );
    await queues.client.enqueueAll(queue, range(50));
    const after = async (milliseconds: number) => {
      await queues.idle(queue);
      await queues.client.inspector.advanceClock(milliseconds);
      await queues.idle(queue);
      return [2, 3].map((attempt) => attempts.filter((each) => each === attempt).length);
    };
    expect(await after(40_000)).toEqual([0, 0]);
    const [some] = await after(35_000);
    expect(some > 0 && some < 50).toBe(true);
    expect(await after(26_000)).toEqual([50, 0]);
    expect(await after(201_000)).toEqual([50, 50]);
    const { letters } = await queues.client.inspector.deadLetters(queue);
    expect(letters).toHaveLength(50);
    expect(letters[0]).toMatchObject({
      attempts: 3,
      error: { name: 'RangeError', message: 'the real reason' },
    });
    expect(letters[0].error.stack).toMatch(/delivery\.spec\.ts[^]*Caused by: Error: underneath/);
  });

  it('turn one bad message in a batch of 500 into one dead letter', async () => {
    const queue = freshName();
    const stored: number[] = [];
    await queues.client.enqueueAll(queue, range(500));
    await queues.listen(
      queue,
      (batch: number[]) => {
        if (batch.includes(321)) throw new Error('bad \ud800');
        stored.push(...batch);
      },
      { batch: 500, attempts: 2, ...QUICK_RETRIES },
    );
    await queues.idle(queue, true);
    expect(stored).toEqual(range(500).filter((n) => n !== 321));
    expect((await queues.client.inspector.deadLetters(queue)).letters).toMatchObject([{ preview: '321' }]);
  });

  it('can be decided for each message of a batch', async () => {
    const queue = freshName();
    await queues.client.enqueueAll(queue, range(4));
    await queues.listen(
      queue,
      (_, { messages }) => {
        messages[1].fail(new PermanentError('no'));
        messages[2].snooze(1e6);
        messages[3].fail(new Error('perhaps later'));
      },
      { batch: 4, backoff: { first: 1e6 } },
    );
    await queues.idle(queue);
    expect(await queues.stats(queue)).toMatchObject({ completed: 1, dead: 1, delayed: 2 });
  });

  it.each([DependencyDownError, QueueUnavailableError])(
    'by %p use no attempt and keep the order',
    async (Outage) => {
      const queue = freshName();
      const seen: number[][] = [];
      let refusals = 0;
      await queues.client.enqueueAll(queue, range(10));
      await queues.listen(
        queue,
        (batch: number[], { message }) => {
          if (++refusals <= 3) throw new Outage('down');
          seen.push([message.attempt, ...batch]);
        },
        { batch: 5, attempts: 1 },
      );
      await queues.idle(queue);
      expect(seen).toEqual([
        [1, 0, 1, 2, 3, 4],
        [1, 5, 6, 7, 8, 9],
      ]);
    },
  );

  it('by timing out are aborted, and use an attempt', async () => {
    const queue = freshName();
    const reasons: string[] = [];
    await queues.client.enqueueAll(queue, ['hang', 'fine']);
    await queues.listen(
      queue,
      async (data, { signal }) => {
        if (data === 'fine') return;
        await once(signal, 'abort');
        reasons.push(signal.reason.name);
      },
      { concurrency: 1, timeout: 50, attempts: 2, ...QUICK_RETRIES },
    );
    await queues.idle(queue, true);
    expect(reasons).toEqual(['HandlerTimeoutError', 'HandlerTimeoutError']);
    expect(await queues.stats(queue)).toMatchObject({ completed: 1, dead: 1 });
  });

  it("by hanging in a batch leave the message's mates their other attempts", async () => {
    const queue = freshName();
    await queues.client.enqueueAll(queue, range(20));
    const hangOnSeven = (batch: number[], { signal }: QueueContext) =>
      batch.includes(7) && once(signal, 'abort');
    await queues.listen(queue, hangOnSeven, { batch: 20, timeout: 200, attempts: 2, ...QUICK_RETRIES });
    await queues.idle(queue, true);
    expect(await queues.stats(queue)).toMatchObject({ completed: 19, dead: 1 });
  });
});

describe('close', () => {
  it('lets running calls finish and claims no more', async () => {
    const [queue, { open, opened }] = [freshName(), gate()];
    await queues.client.enqueueAll(queue, range(5));
    const listener = jest.fn(() => opened);
    const { server } = await queues.listen(queue, listener, { concurrency: 2 }, { drainTimeout: 30_000 });
    await until(() => listener.mock.calls.length === 2);
    const closed = server.close();
    expect(server.isConsuming()).toBe(false);
    open();
    await closed;
    expect(await queues.stats(queue)).toMatchObject({ completed: 2, waiting: 3, active: 0 });
  });

  it('hands back what outlasts the drain, with no attempt used', async () => {
    const queue = freshName();
    let signal: AbortSignal | undefined;
    await queues.client.enqueue(queue, 1);
    const { server } = await queues.listen(queue, (_, context) => once((signal = context.signal), 'abort'));
    await until(() => signal);
    await server.close();
    expect(signal?.aborted).toBe(true);
    const attempts: number[] = [];
    await queues.listen(queue, (_, { message }) => attempts.push(message.attempt));
    await queues.idle(queue);
    expect(attempts).toEqual([1]);
  });
});
