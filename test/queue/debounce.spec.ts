import fc from 'fast-check';
import { QueueRecord, type RecordOptions } from '#queue';
import { until } from '../support/until.js';
import { freshName, gate, range, useQueues } from './support/use-queues.js';

const queues = useQueues();

describe.each<[string, (n: number) => RecordOptions]>([
  ['no ids', () => ({})],
  ['one id', () => ({ id: 'doc' })],
  ['ids of their own', (n) => ({ id: `update-${n}` })],
  ['a shared order key', () => ({ orderKey: 'account' })],
])('updates with %s', (_, optionsOf) => {
  const update = (queue: string, n: number, ms = 0) =>
    queues.client.queue(queue).enqueue(n, { ...optionsOf(n), debounce: { key: 'doc', ms } });

  it('collapse into the last while the queue is paused', async () => {
    const queue = freshName();
    await queues.client.inspector.pause(queue);
    const received = await queues.collect(queue);
    for (const n of range(5)) {
      expect(await update(queue, n, 2)).toMatchObject({ duplicate: false });
      await until(async () => (await queues.client.command(queue, 'EXISTS', `{${queue}}:timers`)) === 0);
    }
    expect(await queues.stats(queue)).toMatchObject({ waiting: 1 });
    await queues.client.inspector.resume(queue);
    await queues.idle(queue, true);
    expect(received).toEqual([4]);
    expect(await queues.keysLike(`{${queue}}:debounces`)).toEqual([]);
  });

  it('collapse into the last while the listener is busy, also within one push', async () => {
    const [queue, { open, opened }, received] = [freshName(), gate(), [] as unknown[]];
    await queues.listen(queue, (data) => received.push(data) && opened, { concurrency: 1 });
    await queues.client.enqueueAll(queue, ['busy', 'other']);
    await until(() => received.length === 1);
    await Promise.all(range(3).map((n) => update(queue, n)));
    for (const n of [3, 4]) await update(queue, n);
    open();
    await queues.idle(queue, true);
    expect(received).toEqual(['busy', 'other', 4]);
  });
});

it('runs only the last of the updates that came during a run, after it', async () => {
  const [queue, { open, opened }, received] = [freshName(), gate(), [] as number[]];
  await queues.listen(queue, (n) => received.push(n) && opened);
  for (const n of range(4)) {
    await queues.client.queue(queue).enqueue(n, { debounce: { key: 'doc', ms: 0 } });
    await until(() => received.length === 1);
  }
  open();
  await queues.idle(queue, true);
  expect(received).toEqual([0, 3]);
});

it('is due no later than maxWait after the first of a series', async () => {
  const queue = queues.client.queue(freshName());
  const dueAfter = async (n: number) => {
    const { readAt } = await queues.stats(queue.name);
    await until(() => Date.now() > readAt);
    await queue.enqueue(n, { debounce: { key: 'doc', ms: 60_000, maxWait: 60_000 } });
    const { messages } = await queues.client.inspector.list(queue, { state: 'delayed' });
    expect(messages).toMatchObject([{ preview: String(n) }]);
    return messages[0].dueAt;
  };
  const first = await dueAfter(1);
  expect([await dueAfter(2), await dueAfter(3)]).toEqual([first, first]);
  await expect(queue.enqueue(0, { debounce: { key: 'doc', ms: 5, maxWait: 4 } })).rejects.toThrow(
    'debounce.maxWait',
  );
});

it('does not send an update that is past its maxWait to the back of a busy queue', async () => {
  const queue = queues.client.queue(freshName());
  await queue.enqueue('first', { debounce: { key: 'doc', ms: 0, maxWait: 0 } });
  await queue.enqueue('other');
  for (const n of range(3)) await queue.enqueue(n, { debounce: { key: 'doc', ms: 0, maxWait: 0 } });
  const received = await queues.collect(queue.name, { concurrency: 1 });
  await queues.idle(queue.name);
  expect(received).toEqual(['first', 'other', 2]);
});

it('runs exactly the last update of each key that was not canceled, after any series of steps', async () => {
  const step = fc.record({
    key: fc.constantFrom('a', 'b'),
    ms: fc.constantFrom(0, 60_000),
    id: fc.constantFrom(undefined, 'same', 'other'),
    group: fc.constantFrom(undefined, 'tenant'),
    cancels: fc.boolean(),
  });
  for (const steps of fc.sample(fc.array(step, { minLength: 4, maxLength: 12 }), { seed: 11, numRuns: 15 })) {
    const [queue, last] = [queues.client.queue(freshName()), new Map<string, { n: number; id: string }>()];
    for (const [n, { key, ms, id, group, cancels }] of steps.entries()) {
      const receipt = await queue.enqueue(n, { id: id && key + id, group, debounce: { key, ms } });
      last.set(key, { n, id: receipt.id });
      if (cancels && (await queue.cancel(receipt.id))) last.delete(key);
    }
    for (const { id } of last.values()) await queues.client.inspector.promote(queue, id);
    expect(await queues.stats(queue.name)).toMatchObject({ waiting: last.size, delayed: 0 });
    const received = await queues.collect<number>(queue.name);
    await queues.idle(queue.name, true);
    expect(received.toSorted()).toEqual([...last.values()].map(({ n }) => n).toSorted());
  }
});

it('does not put an older update last when its push is repeated, as by the outbox after a crash', async () => {
  const queue = queues.client.queue(freshName());
  const updates = ['old', 'new'].map((id) => new QueueRecord(id, { id, debounce: { key: 'doc', ms: 0 } }));
  await queue.enqueueAll(updates);
  expect(await queue.enqueueAll([updates[0]])).toMatchObject([{ duplicate: true }]);
  const received = await queues.collect(queue.name);
  await queues.idle(queue.name);
  expect(await queue.enqueueAll(updates)).toMatchObject([{ duplicate: true }, { duplicate: true }]);
  await queues.idle(queue.name);
  expect([received, (await queue.job('old'))?.state]).toEqual([['new'], 'canceled']);
});
