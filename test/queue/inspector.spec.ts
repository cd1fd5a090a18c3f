import { PermanentError, QueueInspector, QueueRecord } from '#queue';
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
  expect(await inspector.queues()).toEqual([queue]);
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
