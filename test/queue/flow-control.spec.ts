import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { DependencyDownError, PermanentError, QueueRecord } from '#queue';
import { until } from '../support/until.js';
import { ascending, freshName, gate, QUICK_RETRIES, range, useQueues } from './support/use-queues.js';

const queues = useQueues();

describe('order by key', () => {
  const trouble = fc.constantFrom(
    'none',
    'none',
    'none',
    'none',
    'retry',
    'retry',
    'snooze',
    'snooze',
    'dead',
  );

  it.each([1, 4])(
    'holds across replicas, retries, snoozes and dead letters on %i shard(s)',
    async (count) => {
      const queue = freshName();
      const shards = { [queue]: count };
      const plan = fc
        .sample(fc.record({ key: fc.integer({ min: 0, max: 11 }), trouble }), { seed: count, numRuns: 400 })
        .map((step, n) => ({ ...step, n }));
      const [ended, running, overlaps] = [[] as typeof plan, new Set<number>(), [] as number[]];
      const handler: Parameters<typeof queues.listen>[1] = async (step: (typeof plan)[0], { message }) => {
        if (running.has(step.key)) overlaps.push(step.n);
        running.add(step.key);
        await nextTurn();
        running.delete(step.key);
        if (step.trouble === 'retry' && message.attempt === 1) throw new Error('again');
        if (step.trouble === 'snooze' && message.snoozes === 0) return message.snooze(1);
        ended.push(step);
        if (step.trouble === 'dead') throw new PermanentError('never');
      };
      await Promise.all(
        range(3).map(() => queues.listen(queue, handler, { ...QUICK_RETRIES, concurrency: 3 }, { shards })),
      );
      await Promise.all(
        plan.map((step) => queues.client.enqueue(queue, new QueueRecord(step, { orderKey: `k${step.key}` }))),
      );
      await queues.idle(queue, true);
      expect(overlaps).toEqual([]);
      const byKey = (steps: typeof plan) => steps.toSorted((a, b) => a.key - b.key);
      expect(byKey(ended)).toEqual(byKey(plan));
    },
  );

  it('lets other keys pass a slow one, and counts those behind it as waiting', async () => {
    const [queue, { open, opened }] = [freshName(), gate()];
    const done: string[] = [];
    await queues.listen(
      queue,
      async (key: string) => done.push(key === 'slow' ? await opened.then(() => key) : key),
      { concurrency: 2 },
    );
    const keys = [...Array(50).fill('slow'), ...Array(20).fill('quick')];
    await queues.client.enqueueAll(
      queue,
      keys.map((key) => new QueueRecord(key, { orderKey: key })),
    );
    await until(async () => (await queues.stats(queue)).completed === 20);
    expect(await queues.stats(queue)).toMatchObject({ waiting: 49, active: 1 });
    open();
    await queues.idle(queue);
    expect(done).toEqual(keys.toReversed());
  });

  it('holds through an outage, and passes the key on when a snoozing message is cancelled', async () => {
    const queue = freshName();
    const seen: string[] = [];
    await queues.listen(queue, (data: string, context) => {
      if (seen.push(data) === 1) throw new DependencyDownError('down');
      if (data === 'a') context.snooze(1e6);
    });
    await queues.client.enqueueAll(
      queue,
      ['a', 'b'].map((id) => new QueueRecord(id, { id, orderKey: 'k' })),
    );
    await until(async () => (await queues.stats(queue)).delayed === 1);
    await queues.client.cancel(queue, 'a');
    await queues.idle(queue);
    expect(seen).toEqual(['a', 'a', 'b']);
  });
});

it('limits the rate across replicas', async () => {
  const queue = freshName();
  const replicas = await Promise.all(
    range(3).map(() => queues.collect(queue, { rateLimit: { max: 10, per: 3_600_000 } })),
  );
  await queues.client.enqueueAll(queue, range(25));
  for (const allowed of [10, 20, 25]) {
    await until(async () => (await queues.stats(queue)).completed >= allowed);
    await queues.client.inspector.advanceClock(1_800_000);
    expect(await queues.stats(queue)).toMatchObject({ waiting: 25 - allowed, completed: allowed });
    await queues.client.inspector.advanceClock(1_800_001);
  }
  expect(replicas.flat()).toHaveLength(25);
});

it('lifts the rate limit by itself', async () => {
  const queue = freshName();
  const received = await queues.collect(queue, { rateLimit: { max: 5, per: 50 } });
  const start = performance.now();
  await queues.client.enqueueAll(queue, range(20));
  await queues.idle(queue);
  expect(received).toEqual(range(20));
  expect(performance.now() - start).toBeGreaterThan(150);
});

it('pauses and resumes, also for a replica that starts meanwhile', async () => {
  const [queue, witness] = [freshName(), freshName()];
  await queues.client.inspector.pause(queue);
  await queues.client.enqueueAll(queue, range(3));
  const received = await queues.collect(queue);
  await queues.idle(witness);
  expect([received, await queues.stats(queue)]).toMatchObject([[], { paused: true, waiting: 3 }]);
  await queues.client.inspector.resume(queue);
  await queues.idle(queue);
  expect(received).toEqual(range(3));
});

describe('a sharded queue', () => {
  it('spreads by id over every primary, dedupes, and still reads its own list', async () => {
    const queue = freshName('sharded');
    const client = queues.connect({ shards: { [queue]: 6 } });
    const records = range(600).map((n) => new QueueRecord(n, { id: `id${n}`, fingerprint: 'f' }));
    await client.enqueueAll(queue, records);
    expect((await client.enqueueAll(queue, records)).every(({ duplicate }) => duplicate)).toBe(true);
    const lists = (await queues.keysLike(queue)).filter((key) => !key.includes(':'));
    const lengths = await Promise.all(lists.map((list) => client.command<number>(list, 'LLEN', list)));
    expect(lengths.filter((length) => length > 60)).toHaveLength(6);
    const owners = new Set(await Promise.all(lists.map((list) => queues.topology.primaryOf(list))));
    expect(owners.size).toBe((await queues.topology.primaries()).length);

    await client.command(queue, 'RPUSH', queue, 600);
    const received = await queues.collect<number>(queue);
    await queues.idle(queue);
    expect(ascending(received)).toEqual(range(601));
    expect(await queues.client.lookup(queue, 'id77')).toEqual({ state: 'done', fingerprint: 'f' });
  });

  it('takes none of a group that conflicts on any shard', async () => {
    const queue = freshName();
    const client = queues.connect({ shards: { [queue]: 4 } });
    await client.enqueue(queue, new QueueRecord(0, { id: 'id13', fingerprint: 'other' }));
    const records = range(40).map((n) => new QueueRecord(n, { id: `id${n}`, fingerprint: 'f' }));
    await expect(client.enqueueAll(queue, records)).rejects.toMatchObject({ index: 13 });
    expect((await queues.stats(queue)).waiting).toBe(1);
  });

  it('refuses a program that declares another number', async () => {
    const queue = freshName();
    await queues.connect({ shards: { [queue]: 4 } }).enqueue(queue, 1);
    await expect(queues.collect(queue, {}, { shards: { [queue]: 2 } })).rejects.toThrow(
      'has 4 shard(s), not 2',
    );
  });
});
