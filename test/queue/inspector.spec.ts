import { DependencyDownError, NotBoundError, PermanentError, QueueInspector, QueueRecord } from '#queue';
import { until } from '../support/until.js';
import { ascending, freshName, gate, range, useQueues } from './support/use-queues.js';

const queues = useQueues();

async function queueWithDeadLetters(count: number, shardCount = 1) {
  const queue = freshName();
  const state = { queue, mended: false, received: [] as number[] };
  const handler = (n: number) => {
    if (state.mended) return state.received.push(n);
    throw new PermanentError(n % 4 === 0 ? `Order ${n} of "someone${n}" is unknown` : 'The card has expired');
  };
  await queues.listen(queue, handler, {}, { shards: { [queue]: shardCount } });
  await queues.client.enqueueAll(
    queue,
    range(count).map((n) => new QueueRecord(n, { id: `id${n}` })),
  );
  await queues.idle(queue);
  return state;
}

it('counts, and shows the oldest age and the consumers', async () => {
  const [queue, { open, opened }] = [freshName(), gate()];
  const inspector = new QueueInspector({ url: queues.topology.url });
  await queues.client.enqueueAll(queue, [...range(5), new QueueRecord(9, { delay: 1e9 })]);
  await queues.listen(queue, () => opened, { concurrency: 2 });
  await until(async () => (await inspector.stats(queue)).active === 2);
  await until(async () => (await inspector.stats(queue)).oldestAgeMs > 20);
  expect(await inspector.stats(queue)).toMatchObject({
    waiting: 3,
    delayed: 1,
    dead: 0,
    consumers: [{ id: expect.stringContaining(`-${process.pid}-`), active: 2 }],
  });
  await expect(inspector.untilIdle(queue, { timeout: 30 })).rejects.toThrow(
    `Still busy after 30 ms: ${queue}`,
  );
  open();
  await inspector.untilIdle(queue);
  expect(await inspector.stats(queue)).toMatchObject({ oldestAgeMs: 0, consumers: [{ active: 0 }] });
  expect(await inspector.queues()).toContain(queue);
  expect(await inspector.queues()).not.toContain('paybelt:relay');
  await inspector.close();
});

it.each([1, 3])('groups dead letters by cause and pages through them on %i shard(s)', async (shards) => {
  const { queue } = await queueWithDeadLetters(100, shards);
  const { inspector } = queues.client;
  const causes = await inspector.causes(queue);
  expect(causes).toMatchObject([
    { label: 'PermanentError: The card has expired', count: 75 },
    { label: 'PermanentError: Order # of "…" is unknown', count: 25 },
  ]);
  for (const [cause, expected] of [
    [undefined, range(100)],
    [causes[1].cause, range(25).map((n) => n * 4)],
  ] as const) {
    const seen = [];
    for (let cursor: string | null | undefined; cursor !== null;) {
      const page = await inspector.deadLetters(queue, { cause, cursor, limit: 7 });
      seen.push(...page.letters);
      cursor = page.nextCursor;
    }
    expect(ascending(seen.map(({ preview }) => Number(preview)))).toEqual(expected);
    expect(seen.map(({ failedAt }) => failedAt)).toEqual(
      ascending(seen.map(({ failedAt }) => failedAt)).reverse(),
    );
  }
});

it('replays past dedupe by id, by cause and all', async () => {
  const state = await queueWithDeadLetters(1200);
  const { client } = queues;
  expect(await client.lookup(state.queue, 'id1')).toMatchObject({ state: 'dead' });
  state.mended = true;
  const [, rare] = await client.inspector.causes(state.queue);
  const progress: number[] = [];
  expect(await client.inspector.replay(state.queue, { ids: ['id1', 'id1', 'absent'] })).toBe(1);
  expect(await client.inspector.replay(state.queue, { cause: rare.cause })).toBe(300);
  expect(await client.inspector.replay(state.queue, { all: true }, (count) => progress.push(count))).toBe(
    899,
  );
  await queues.idle(state.queue);
  expect(progress).toEqual([500, 899]);
  expect(ascending(state.received)).toEqual(range(1200));
  expect(await client.inspector.causes(state.queue)).toEqual([]);
  expect(await client.lookup(state.queue, 'id1')).toMatchObject({ state: 'done' });
});

it('replays each letter once even if it fails again at once', async () => {
  const { queue } = await queueWithDeadLetters(1100);
  expect(await queues.client.inspector.replay(queue, { all: true })).toBe(1100);
  await queues.idle(queue);
  expect((await queues.stats(queue)).dead).toBe(1100);
});

it('discards, after which the id can be sent anew', async () => {
  const { queue } = await queueWithDeadLetters(10);
  await expect(queues.client.inspector.discard(queue, { cause: '' })).rejects.toThrow('Choose dead letters');
  expect(await queues.client.inspector.discard(queue, { all: true })).toBe(10);
  expect(await queues.keysLike(`${queue}}`)).toEqual([`{${queue}}:meta`]);
  expect((await queues.client.enqueue(queue, new QueueRecord(1, { id: 'id1' }))).duplicate).toBe(false);
});

it('discards only the letters that were counted, however many have come since', async () => {
  const { queue } = await queueWithDeadLetters(3, 2);
  const { inspector } = queues.client;
  const [{ deadAsOf }, { asOf, dead }] = [await inspector.stats(queue), await inspector.causeSummary(queue)];
  await queues.client.enqueueAll(queue, range(4));
  await queues.idle(queue);
  expect([deadAsOf, dead]).toEqual([asOf, 3]);
  await expect(inspector.discard(queue, { all: true, asOf: 'yesterday' })).rejects.toThrow('asOf must be');
  expect([await inspector.discard(queue, { all: true, asOf }), (await inspector.stats(queue)).dead]).toEqual([
    3, 4,
  ]);
});

it('marks what it cuts: the list of causes, a label, an error and a payload', async () => {
  const queue = freshName();
  await queues.listen(queue, (text: string) => Promise.reject(new PermanentError(text)));
  await queues.client.enqueueAll(queue, [
    ...range(120).map((n) => 'a'.repeat(n + 1)),
    ...Array(2).fill('b'.repeat(5000)),
  ]);
  await queues.idle(queue);
  const { causes, totalCauses } = await queues.client.inspector.causeSummary(queue);
  expect([causes.length, totalCauses, causes[0].labelCut, causes[1].labelCut]).toEqual([
    100,
    121,
    true,
    false,
  ]);
  const firstOf = async (cause: string) =>
    (await queues.client.inspector.deadLetters(queue, { cause })).letters[0];
  expect(await firstOf(causes[0].cause)).toMatchObject({
    bytes: 5002,
    previewCut: true,
    error: { cut: true },
  });
  expect(await firstOf(causes[1].cause)).toMatchObject({ previewCut: false });
});

describe('the oldest age', () => {
  const untilAge = (queue: string) => until(async () => (await queues.stats(queue)).oldestAgeMs > 300);

  it.each([
    ['held', () => new Promise(() => undefined)],
    ['handed back', () => Promise.reject(new DependencyDownError())],
  ])('counts a message that is %s, though newer ones keep coming', async (_, handler) => {
    const queue = freshName();
    await queues.listen(queue, handler, { batch: 100, concurrency: 100 });
    await until(
      async () => (await queues.client.enqueue(queue, 1)) && (await queues.stats(queue)).oldestAgeMs > 300,
    );
  });

  it.each([{ priority: 1 }, { group: 'g' }])('counts a message with %j', async (options) => {
    const queue = freshName();
    await queues.client.enqueue(queue, new QueueRecord(1, options));
    await untilAge(queue);
  });

  it('counts a plain push from when it was first seen, and the listener learns that time', async () => {
    const queue = freshName();
    await queues.client.command(queue, 'RPUSH', queue, 'a');
    await untilAge(queue);
    const ages: number[] = [];
    await queues.listen(queue, (_, { message }) => ages.push(Date.now() - message.enqueuedAt));
    await queues.idle(queue);
    expect([ages[0] > 300, (await queues.stats(queue)).oldestAgeMs]).toEqual([true, 0]);
  });

  it("starts anew when another client's worker pops the list", async () => {
    const queue = freshName();
    await queues.client.command(queue, 'RPUSH', queue, 'a');
    await untilAge(queue);
    await queues.client.command(queue, 'RPUSH', queue, 'b');
    await queues.client.command(queue, 'LPOP', queue);
    expect((await queues.stats(queue)).oldestAgeMs).toBe(0);
  });
});

it('lists each state, and purges all but what is running', async () => {
  const [queue, { open, opened }] = [freshName(), gate()];
  const { inspector } = queues.client;
  const seen: unknown[] = [];
  await queues.listen(queue, (data) => seen.push(data) && opened, { concurrency: 1 });
  await queues.client.enqueue(queue, new QueueRecord('running', { orderKey: 'k' }));
  await until(() => seen.length === 1);
  const places = [{}, { orderKey: 'k' }, { priority: 2, orderKey: 'l' }, { group: 'g' }, { delay: 1e9 }];
  await queues.client.enqueueAll(
    queue,
    range(5500).map((n) => new QueueRecord(n, { id: `id${n}`, ...places[n % 5] })),
  );
  await queues.client.command(queue, 'RPUSH', queue, 'plain');
  for (const [state, count] of [
    ['waiting', 4401],
    ['delayed', 1100],
    ['active', 1],
    ['dead', 0],
  ] as const) {
    const previews = new Set();
    for (let cursor: string | null | undefined; cursor !== null;) {
      const page = await inspector.list(queue, { state, cursor, limit: 700 });
      for (const { preview } of page.messages) previews.add(preview);
      cursor = page.nextCursor;
    }
    expect([state, previews.size]).toEqual([state, count]);
  }
  expect([await inspector.promote(queue, 'id4'), await inspector.promote(queue, 'id0')]).toEqual([
    true,
    false,
  ]);
  expect([await inspector.purge(queue, { states: ['delayed'] }), await inspector.purge(queue)]).toEqual([
    1099, 4402,
  ]);
  open();
  await queues.idle(queue);
  expect([seen, await queues.keysLike(queue)]).toEqual([['running'], [`{${queue}}:meta`]]);
});

it('lists subscriptions, and deletes a queue only through the exchange that it is bound to', async () => {
  const [exchange, queue] = [freshName(), freshName()];
  const { inspector } = queues.client;
  await queues.client.bind(exchange, queue, { topics: ['a.*'] });
  await queues.client.broadcast(exchange, 'a.b', 1);
  await expect(queues.client.unbind('mistyped', queue, { purge: true })).rejects.toThrow(NotBoundError);
  await expect(inspector.unbind('mistyped', queue)).rejects.toThrow(NotBoundError);
  expect(await inspector.subscriptions()).toMatchObject([
    { exchange, queue, topics: ['a.*'], waiting: 1, consumers: 0, full: false },
  ]);
  await inspector.unbind(exchange, queue, { purge: true });
  expect([await inspector.subscriptions(), await queues.keysLike(queue)]).toEqual([[], []]);
});

it('moves the clock outside a test only by force', async () => {
  const environment = jest.replaceProperty(process, 'env', { ...process.env, NODE_ENV: 'production' });
  const outcomes = await Promise.allSettled(
    [{}, { force: true }].map((options) => queues.client.inspector.advanceClock(1, options)),
  );
  environment.restore();
  expect(outcomes).toMatchObject([
    { reason: { message: expect.stringContaining('for good') } },
    { status: 'fulfilled' },
  ]);
});

it('forgets the old ids of a queue whose listeners are gone, when its stats are read', async () => {
  const queue = freshName();
  const { app } = await queues.listen(queue, jest.fn(), { dedupeWindow: 300 });
  await queues.client.enqueue(queue, new QueueRecord(1, { id: 'a' }));
  await queues.idle(queue);
  await app.close();
  await until(async () => (await queues.stats(queue)) && !(await queues.client.lookup(queue, 'a')));
});

it('purges what a reading counted, wherever it waits, and leaves what came later', async () => {
  const queue = freshName();
  const { inspector } = queues.client;
  const options = [
    {},
    { group: 'a' },
    { priority: -1 },
    { orderKey: 'k' },
    { orderKey: 'k' },
    { delay: 60_000 },
  ];
  const enqueue = (data: string) =>
    queues.client.enqueueAll(
      queue,
      options.map((each) => new QueueRecord(data, each)),
    );
  await enqueue('seen');
  const { readAt } = await queues.stats(queue);
  await until(() => Date.now() > readAt);
  await enqueue('later');
  expect(await inspector.purge(queue, { enqueuedUpTo: readAt })).toBe(6);
  expect(await queues.stats(queue)).toMatchObject({ waiting: 5, delayed: 1 });
  const received = await queues.collect(queue);
  await queues.idle(queue);
  expect(received).toEqual(Array(5).fill('later'));
});
