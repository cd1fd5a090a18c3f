import { once } from 'node:events';
import { PermanentError, QueueRecord, type RecordOptions, RetryAfterError } from '#queue';
import { until } from '../support/until.js';
import { freshName, gate, QUICK_RETRIES, range, useQueues } from './support/use-queues.js';

const queues = useQueues();
const HOUR = 3_600_000;

const add = (queue: string, data: unknown, options: RecordOptions) =>
  queues.client.enqueue(queue, new QueueRecord(data, options));
const stateOf = async (queue: string, id: string) => (await queues.client.job(queue, id))?.state;
const advance = (milliseconds: number) => queues.client.inspector.advanceClock(milliseconds);

describe('a job', () => {
  it('shows each state, its progress, its last error and its result', async () => {
    const [queue, { open, opened }] = [freshName(), gate()];
    const job = () => queues.client.job(queue, 'a');
    expect(await job()).toBeNull();
    await add(queue, 1, { id: 'a' });
    expect(await job()).toMatchObject({
      state: 'waiting',
      progress: null,
      result: null,
      error: null,
      attempts: 0,
    });
    const { server } = await queues.listen(
      queue,
      async (_, { message }) => {
        if (message.attempt === 1) throw new RangeError('not yet');
        await message.progress({ percent: 50 });
        await opened;
        void message.progress(100);
        return { total: 7 };
      },
      { keepResult: HOUR, backoff: HOUR },
    );
    await queues.idle(queue);
    const error = { name: 'RangeError', message: 'not yet' };
    expect(await job()).toMatchObject({ state: 'delayed', attempts: 1, error });
    expect((await queues.client.inspector.list(queue, { state: 'delayed' })).messages).toMatchObject([
      { id: 'a', error },
    ]);
    await advance(HOUR + 1);
    await until(async () => (await job())?.progress);
    expect(await job()).toMatchObject({ state: 'active', attempts: 2, progress: { percent: 50 } });
    open();
    await queues.idle(queue);
    expect(await job()).toMatchObject({
      state: 'done',
      progress: 100,
      result: { total: 7 },
      error: null,
      attempts: 2,
    });
    await advance(HOUR + 1);
    expect(await job()).toMatchObject({ state: 'done', result: null });
    await advance(24 * HOUR);
    await until(async () => (await queues.keysLike(`${queue}}`)).length === 1);
    expect([await job(), (await queues.stats(queue)).failedAttempts, server.isConsuming()]).toEqual([
      null,
      1,
      true,
    ]);
  });

  it("keeps a batch's results by place, bytes too, and beyond the dedupe window", async () => {
    const queue = freshName();
    await queues.client.enqueueAll(
      queue,
      ['a', 'b', 'c'].map((id) => new QueueRecord(id, { id })),
    );
    await queues.listen(queue, () => [Buffer.from([255]), undefined, 1n], {
      batch: 3,
      keepResult: HOUR,
      dedupeWindow: 0,
    });
    await queues.idle(queue);
    expect(await Promise.all(['a', 'b', 'c'].map((id) => queues.client.job(queue, id)))).toMatchObject([
      { state: 'done', result: Buffer.from([255]) },
      { state: 'done', result: null },
      {
        state: 'dead',
        attempts: 1,
        error: { message: expect.stringContaining('its result cannot be kept') },
      },
    ]);
  });

  it('has its own attempts and a fixed backoff, and each failure is an event', async () => {
    const queue = freshName();
    const { server } = await queues.listen(queue, () => Promise.reject(new Error('no')), { attempts: 1 });
    const waits: number[] = [];
    server.on('failed', ({ retryInMs }: { retryInMs: number }) => waits.push(retryInMs));
    await add(queue, 1, { id: 'a', attempts: 4, backoff: 7 });
    await queues.idle(queue, true);
    expect([waits, await queues.client.job(queue, 'a')]).toMatchObject([
      [7, 7, 7],
      { state: 'dead', attempts: 4 },
    ]);
  });

  it.each([new PermanentError('no'), new Error('no')])('is not saved from %p by a snooze', async (error) => {
    const queue = freshName();
    await queues.listen(queue, (_, context) => (context.snooze(1), Promise.reject(error)), {
      attempts: 2,
      ...QUICK_RETRIES,
    });
    await queues.client.enqueue(queue, 1);
    await until(async () => (await queues.stats(queue)).dead === 1);
  });

  it('is done even if a callback for its event throws', async () => {
    const queue = freshName();
    const { server } = await queues.listen(queue, jest.fn());
    const errors: string[] = [];
    server.on('error', ({ message }: Error) => errors.push(message));
    server.on('handled', () => JSON.parse('{'));
    await queues.client.enqueue(queue, 1);
    await queues.idle(queue);
    expect(errors).toEqual(['A callback for "handled" threw (SyntaxError)']);
  });

  it.each([
    [{ jobId: 'a' }, 'the id is called "id"'],
    [{ removeOnComplete: true }, 'unknown option "removeOnComplete"'],
    [{ priority: 1.5 }, 'priority must be a whole number'],
    [{ backoff: { type: 'fixed', delay: 5 } }, 'backoff must be a fixed number'],
    [{ delay: {} }, 'must be milliseconds or a Date'],
    [{ delay: 1, debounce: { key: 'k', ms: 1 } }, 'either debounce or delay'],
    [{ ttl: 0 }, 'ttl must be'],
  ])('is refused with the options %j', (options, message) =>
    expect(add('any', 1, options as never)).rejects.toThrow(message),
  );

  it('takes an option that is null for absent', async () => {
    const queue = freshName();
    await add(queue, 1, { delay: null, id: null, group: null } as never);
    expect((await queues.stats(queue)).waiting).toBe(1);
  });

  it('can have its id forgotten once it is done, without harm to the next message with that id', async () => {
    const queue = freshName();
    await queues.collect(queue, { dedupeWindow: HOUR });
    await Promise.all([add(queue, 1, { id: 'done' }), add(queue, 1, { id: 'later', delay: 9 * HOUR })]);
    await queues.idle(queue);
    expect(await queues.client.forget(queue, ['done', 'later', 'absent'])).toBe(1);
    expect((await add(queue, 2, { id: 'done', delay: 9 * HOUR })).duplicate).toBe(false);
    await advance(HOUR + 1);
    expect(await stateOf(queue, 'done')).toBe('delayed');
  });
});

describe('cancel', () => {
  const places: RecordOptions[] = [{}, { priority: 3 }, { group: 'g' }, { orderKey: 'k' }];

  it.each(places)('removes a message that waits with %j, and frees its id', async (options) => {
    const queue = freshName();
    await add(queue, 'first', options);
    const { id } = await add(queue, 'generated id', options);
    await add(queue, 'old', { ...options, id: 'a' });
    expect([await queues.client.cancel(queue, id), await queues.client.cancel(queue, 'a')]).toEqual([
      true,
      true,
    ]);
    expect([await queues.client.cancel(queue, id), await queues.client.cancel(queue, 'a')]).toEqual([
      false,
      false,
    ]);
    expect([await stateOf(queue, 'a'), (await queues.stats(queue)).waiting]).toEqual(['canceled', 1]);
    await add(queue, 'new', { ...options, id: 'a' });
    expect((await queues.client.inspector.list(queue)).messages).toHaveLength(2);
    const received = await queues.collect(queue);
    await queues.idle(queue);
    expect([received, await stateOf(queue, 'a'), await queues.client.cancel(queue, 'a')]).toEqual([
      ['first', 'new'],
      'done',
      false,
    ]);
  });

  it('finds a generated id far down a long list', async () => {
    const queue = freshName();
    const receipts = await queues.client.enqueueAll(queue, range(4500));
    expect(await queues.client.cancel(queue, receipts[1].id)).toBe(true);
    expect((await queues.stats(queue)).waiting).toBe(4499);
  });

  it('aborts a running message, which keeps its order key until it ends and is not tried again', async () => {
    const [queue, { open, opened }] = [freshName(), gate()];
    const log: string[] = [];
    await queues.listen(queue, async (name: string, { signal }) => {
      log.push(name);
      if (name === 'next') return;
      await once(signal, 'abort');
      log.push(signal.reason.message);
      await opened;
      throw new Error('stopped');
    });
    await Promise.all(['slow', 'next'].map((id) => add(queue, id, { id, orderKey: 'k' })));
    await until(() => log.length === 1);
    expect(await queues.client.cancel(queue, 'slow')).toBe(true);
    await until(() => log.length === 2);
    expect([await stateOf(queue, 'slow'), await stateOf(queue, 'next')]).toEqual(['canceled', 'waiting']);
    open();
    await queues.idle(queue, true);
    expect([log, await stateOf(queue, 'slow')]).toEqual([
      ['slow', 'The message was canceled', 'next'],
      'canceled',
    ]);
    expect(await queues.stats(queue)).toMatchObject({ completed: 1, failedAttempts: 0 });
  });

  it('has a new message with the id of an aborted one wait its turn under the order key', async () => {
    const [queue, { open, opened }] = [freshName(), gate()];
    const log: string[] = [];
    await queues.listen(queue, (name: string) => (log.push(name), name === 'slow' && opened));
    await Promise.all(['slow', 'next'].map((id) => add(queue, id, { id, orderKey: 'k' })));
    await until(() => log.length === 1);
    await queues.client.cancel(queue, 'slow');
    await add(queue, 'again', { id: 'slow', orderKey: 'k' });
    await add(queue, 'unordered', {});
    await until(() => log.includes('unordered'));
    open();
    await queues.idle(queue, true);
    expect(log).toEqual(['slow', 'unordered', 'next', 'again']);
  });
});

describe('a time to live', () => {
  it('drops what would start too late, counted from when it was due', async () => {
    const queue = freshName();
    await add(queue, 'lasting', {});
    await add(queue, 'late', { id: 'late', ttl: HOUR, orderKey: 'k' });
    await add(queue, 'behind it', { orderKey: 'k' });
    await add(queue, 'delayed', { ttl: HOUR, delay: 1.5 * HOUR });
    await advance(2 * HOUR);
    const received = await queues.collect(queue);
    await queues.idle(queue);
    expect(received.sort()).toEqual(['behind it', 'delayed', 'lasting']);
    expect(await queues.client.job(queue, 'late')).toMatchObject({
      state: 'canceled',
      error: { name: 'MessageExpiredError' },
    });
    expect((await queues.stats(queue)).expired).toBe(1);
  });

  it('empties a queue that nobody listens to', async () => {
    const queue = freshName();
    await add(queue, Buffer.alloc(100_000), { ttl: HOUR });
    await advance(HOUR + 1);
    expect((await queues.stats(queue)).waiting).toBe(0);
    expect(await queues.keysLike(queue)).toEqual([`{${queue}}:meta`]);
  });
});

it('debounces to the last update, which never overtakes one that is running', async () => {
  const [queue, { open, opened }] = [freshName(), gate()];
  const seen: unknown[] = [];
  await queues.listen(queue, (data) => seen.push(data) && data === 3 && opened);
  const update = (data: unknown, key = 'k') => add(queue, data, { debounce: { key, ms: HOUR } });
  await Promise.all([update(1), update(2), update('other', 'another key')]);
  await advance(HOUR / 2);
  await update(3);
  await advance(HOUR / 2 + 1);
  await queues.idle(queue);
  expect(seen).toEqual(['other']);
  await advance(HOUR / 2);
  await until(() => seen.length === 2);
  await update(4);
  await advance(HOUR + 1);
  await update(5);
  await advance(HOUR + 1);
  await until(async () => (await queues.stats(queue)).waiting > 0);
  open();
  await queues.idle(queue, true);
  expect([seen.slice(0, 2), seen.at(-1)]).toEqual([['other', 3], 5]);
  expect(await queues.keysLike(queue)).toEqual([`{${queue}}:meta`]);
});

it.each([1, 3])(
  'rests on every replica and all %i shard(s) after a RetryAfterError, with no attempt used',
  async (count) => {
    const queue = freshName();
    const attempts: number[] = [];
    const handler: Parameters<typeof queues.listen>[1] = (_, { message }) => {
      if (attempts.push(message.attempt) === 1) throw new RetryAfterError(HOUR);
    };
    await Promise.all(
      range(2).map(() => queues.listen(queue, handler, { attempts: 1 }, { shards: { [queue]: count } })),
    );
    await queues.client.enqueue(queue, 0);
    await until(
      async () => (await queues.stats(queue)).waiting === 1 && (await queues.stats(queue)).restingMs > 0,
    );
    await queues.client.enqueueAll(queue, range(20));
    await until(async () => (await queues.stats(queue)).oldestAgeMs > 300);
    expect(attempts).toHaveLength(1);
    await advance(HOUR + 1);
    await queues.idle(queue);
    expect(attempts).toEqual(Array(22).fill(1));
  },
);

describe('a large payload', () => {
  const bytes = Buffer.from(range(200_000).map((n) => n % 251));

  it.each(['refuse', 'overflow'] as const)(
    'comes whole through a retry and a replay with whenFull: %s',
    async (whenFull) => {
      const [queue, client] = [freshName(), queues.connect({ whenFull })];
      const seen: unknown[] = [];
      const text = { text: 'é'.repeat(50_000) };
      await client.enqueueAll(queue, [
        new QueueRecord(bytes, { id: 'a' }),
        new QueueRecord(bytes, { id: 'a' }),
        text,
      ]);
      await queues.listen(queue, (data) => seen.push(data) <= 4 && Promise.reject(new Error('no')), {
        attempts: 2,
        ...QUICK_RETRIES,
      });
      await queues.idle(queue, true);
      const { letters } = await client.inspector.deadLetters(queue);
      expect(letters.find(({ id }) => id === 'a')).toMatchObject({
        bytes: 200_000,
        previewCut: true,
        payloadLost: false,
      });
      await client.inspector.replay(queue, { all: true });
      await queues.idle(queue);
      expect(seen.filter((data) => Buffer.isBuffer(data) && data.equals(bytes))).toHaveLength(3);
      expect(seen.filter((data) => !Buffer.isBuffer(data))).toEqual([text, text, text]);
      expect(await queues.keysLike(`${queue}}:bodies`)).toEqual([]);
    },
  );

  it('leaves nothing behind when the list has the wrong type', async () => {
    const queue = freshName();
    await queues.client.command(queue, 'SET', queue, 'text');
    await expect(queues.client.enqueue(queue, bytes)).rejects.toThrow('WRONGTYPE');
    await expect(queues.client.ping([queue])).rejects.toThrow(
      `"${queue}" is a string, where the queue needs a list`,
    );
    expect(await queues.keysLike(queue)).toEqual([queue]);
    await queues.client.command(queue, 'DEL', queue);
  });
});
