import fc from 'fast-check';
import { type Flow, IdConflictError, PermanentError, QueueRecord } from '#queue';
import { Producer } from '../../libs/queue/src/engine/producer.js';
import { until } from '../support/until.js';
import { freshName, gate, QUICK_RETRIES, range, useQueues } from './support/use-queues.js';

const queues = useQueues();
afterEach(() => jest.restoreAllMocks());

/** A parent queue whose listener notes the children's results. */
async function parents(serverOptions = {}) {
  const [queue, runs] = [freshName(), [] as unknown[][]];
  await queues.listen(queue, (_, context) => void runs.push(context.childResults()), {}, serverOptions);
  return { queue, runs };
}

const childrenOf = (queue: string, items: unknown[]) => items.map((data) => ({ queue, data }));

it('runs each parent of any tree once, after its children, with their results in order', async () => {
  const names = [freshName(), freshName()];
  const shards = { [names[1]]: 3 };
  const [client, results] = [queues.connect({ shards }), new Map<string, string[]>()];
  for (const name of [...names, ...names]) {
    await queues.listen(
      name,
      (label: string, context) => {
        const result = `${label}(${context.childResults().join()})`;
        results.set(context.message.id, [...(results.get(context.message.id) ?? []), result]);
        return result;
      },
      {},
      { shards },
    );
  }
  const { node } = fc.letrec<{ node: Flow }>((tie) => ({
    node: fc.record({
      queue: fc.constantFrom(...names),
      data: fc.string({ unit: 'grapheme', maxLength: 4 }),
      children: fc.oneof(
        { maxDepth: 3 },
        fc.constant([]),
        fc.array(tie('node'), { minLength: 1, maxLength: 4 }),
      ),
    }),
  }));
  const expected = ({ data, children = [] }: Flow): string => `${data}(${children.map(expected).join()})`;
  const flows = fc.sample(node, { seed: 7, numRuns: 60 }).filter(({ children }) => children?.length);
  const receipts = await Promise.all(flows.map((flow) => client.flow(flow)));
  await queues.idle(names, true);
  expect(flows.length).toBeGreaterThan(10);
  expect(receipts.map(({ id }) => results.get(id))).toEqual(flows.map((flow) => [expected(flow)]));
  expect([...results.values()].every(({ length }) => length === 1)).toBe(true);
  for (const name of names) expect(await queues.keysLike(`${name}[}#]*:children`)).toEqual([]);
});

it('waits through retries, snoozes and a dead letter until that is replayed', async () => {
  const [{ queue, runs }, work] = [await parents(), freshName()];
  let isMended = false;
  await queues.listen(
    work,
    (kind: string, context) => {
      if (kind === 'snoozes' && context.message.snoozes === 0) return context.snooze(1);
      if (kind === 'retries' ? context.message.attempt === 1 : kind === 'dies' && !isMended)
        throw new Error(kind);
      return kind;
    },
    { attempts: 2, ...QUICK_RETRIES },
  );
  const data = new QueueRecord({}, { id: 'parent' });
  await queues.client.flow({ queue, data, children: childrenOf(work, ['snoozes', 'retries', 'dies']) });
  await queues.idle(work, true);
  expect([runs, await queues.client.job(queue, 'parent')]).toMatchObject([[], { state: 'waiting-children' }]);
  expect(await queues.client.inspector.promote(queue, 'parent')).toBe(false);
  isMended = true;
  await queues.client.inspector.replay(work, { all: true });
  await queues.idle([work, queue], true);
  expect(runs).toEqual([['snoozes', 'retries', 'dies']]);
});

it('takes the results of a batch listener, and keeps them for a parent that is retried', async () => {
  const [queue, work, runs] = [freshName(), freshName(), [] as unknown[]];
  await queues.listen(work, (batch: number[]) => batch.map((n) => n || undefined), { batch: 10 });
  const failOnce = (_: unknown, context: any) =>
    runs.push(context.childResults()) === 1 && Promise.reject(new Error('once'));
  await queues.listen(queue, failOnce, QUICK_RETRIES);
  await queues.client.flow({ queue, data: {}, children: childrenOf(work, range(3)) });
  await queues.idle([work, queue], true);
  expect(runs).toEqual([
    [null, 1, 2],
    [null, 1, 2],
  ]);
});

it('counts a child once when it is delivered again after it reported', async () => {
  const [{ queue, runs }, work] = [await parents(), freshName()];
  await queues.client.flow({ queue, data: {}, children: childrenOf(work, ['a', 'b']) });
  // A copy of the first child stands for a redelivery, both before and after the parent is released.
  const [first, second] = await queues.client.command<string[]>(work, 'LPOP', work, 2);
  const received = await queues.collect(work, { concurrency: 1 });
  await queues.client.command(work, 'RPUSH', work, first, first);
  await until(() => received.length === 2);
  await queues.idle([work, queue]);
  expect(runs).toEqual([]);
  await queues.client.command(work, 'RPUSH', work, second, first, second);
  await until(() => received.length === 5);
  await queues.idle([work, queue], true);
  expect(runs).toHaveLength(1);
  expect(await queues.keysLike(`${queue}}:children`)).toEqual([]);
});

it.each([1, 2, 3])('is completed by a server when its producer stops after push %i', async (pushes) => {
  const [queue, middle, work, runs] = [freshName(), freshName(), freshName(), [] as unknown[]];
  const { push } = Producer.prototype;
  let count = 0;
  jest.spyOn(Producer.prototype, 'push').mockImplementation(function (this: Producer, ...args) {
    return ++count > pushes ? Promise.reject(new Error('crashed')) : push.apply(this, args);
  });
  const children = [{ queue: middle, data: 0, children: childrenOf(work, [1, 2]) }];
  await expect(queues.client.flow({ queue, data: 0, children })).rejects.toThrow('will be completed');
  jest.restoreAllMocks();
  const received = await queues.collect(work);
  for (const name of [middle, queue])
    await queues.listen(name, (_, context) => runs.push(context.childResults()));
  await queues.client.inspector.advanceClock(5000);
  await queues.idle([queue, middle, work], true);
  expect([received.sort(), runs]).toEqual([
    [1, 2],
    [[null, null], [1]],
  ]);
});

it("enqueues nothing under a known root id, and refuses a child's id that is taken", async () => {
  const [{ queue, runs }, work] = [await parents(), freshName()];
  const received = await queues.collect(work);
  const flow = (id: string) =>
    queues.client.flow({
      queue,
      data: new QueueRecord({}, { id }),
      children: childrenOf(work, ['free', new QueueRecord('named', { id: 'child' })]),
    });
  const receipts = [...(await Promise.all([flow('root'), flow('root')])), await flow('root')];
  expect(receipts.map(({ duplicate }) => duplicate)).toEqual([false, true, true]);
  await expect(flow('other')).rejects.toThrow(IdConflictError);
  await queues.idle([queue, work], true);
  expect([received.sort(), runs.length]).toEqual([['free', 'named'], 1]);
});

it.each([1, 3])(
  "runs a flow beside one whose root id is another message's, on %i shard(s)",
  async (count) => {
    const [queue, work, ids] = [freshName(), freshName(), range(8).map(String)];
    const shards = { [queue]: count };
    const client = queues.connect({ shards });
    await client.enqueue(queue, new QueueRecord('plain', { id: 'taken', fingerprint: 'f' }));
    const [received] = await Promise.all([queues.collect(queue, {}, { shards }), queues.collect(work)]);
    const flow = (id: string) =>
      client.flow({ queue, data: new QueueRecord(id, { id }), children: childrenOf(work, [1]) });
    const receipts = await Promise.all(['taken', ...ids].map(flow));
    expect(receipts.map(({ duplicate }) => duplicate)).toEqual([true, ...ids.map(() => false)]);
    await queues.idle([queue, work], true);
    expect(received.sort()).toEqual([...ids, 'plain']);
  },
);

it('leaves the parents of an accepted flow alone when it refuses another with the same ones', async () => {
  const [{ queue, runs }, middle, work] = [await parents(), await parents(), freshName()];
  const flow = () =>
    queues.client.flow({
      queue,
      data: {},
      children: ['a', 'b'].map((id) => ({
        queue: middle.queue,
        data: new QueueRecord({}, { id }),
        children: childrenOf(work, [1]),
      })),
    });
  const outcomes = await Promise.allSettled([flow(), flow()]);
  expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'rejected']);
  await queues.collect(work);
  await until(() => runs.length === 1);
  expect(middle.runs).toHaveLength(2);
});

it('leaves nothing behind for a canceled parent', async () => {
  const [{ queue, runs }, work, finished] = [await parents(), freshName(), gate()];
  await queues.listen(work, (isSlow) => isSlow && finished.opened);
  const { id } = await queues.client.flow({ queue, data: {}, children: childrenOf(work, [false, true]) });
  await until(async () => (await queues.keysLike(`${queue}}:children`)).length === 1);
  expect(await queues.client.cancel(queue, id)).toBe(true);
  expect(await queues.keysLike(`${queue}}:children`)).toEqual([]);
  finished.open();
  await queues.idle([queue, work], true);
  expect([runs, await queues.keysLike(`${queue}}:children`)]).toEqual([[], []]);
});

it('makes a dead letter of a parent whose child is canceled, discarded or purged, and runs it on a replay', async () => {
  const [{ queue, runs }, work, unserved, purged] = [await parents(), freshName(), freshName(), freshName()];
  const started = gate();
  await queues.listen(work, async (kind: string, { signal }) => {
    if (kind === 'dies') throw new PermanentError('no');
    if (kind === 'runs')
      await new Promise((resolve) => started.open(signal.addEventListener('abort', resolve)));
    return kind;
  });
  const lost = [
    { queue: unserved, data: 'waits' },
    { queue: unserved, data: new QueueRecord('in a line', { id: 'a', priority: 3 }) },
    { queue: unserved, data: new QueueRecord('delayed', { delay: 3_600_000 }) },
    { queue: work, data: 'runs' },
    { queue: unserved, data: 'a parent itself', children: [{ queue: purged, data: 0 }] },
    { queue: work, data: 'dies' },
    { queue: purged, data: 'purged' },
  ];
  const receipts = await Promise.all(
    lost.map((child) =>
      queues.client.flow({ queue, data: {}, children: [{ queue: work, data: 'fine' }, child] }),
    ),
  );
  await started.opened;
  for (const index of range(5))
    expect(await queues.client.cancel(lost[index].queue, receipts[index].children[1].id)).toBe(true);
  await until(() => queues.client.inspector.discard(work, { all: true }));
  await queues.client.inspector.purge(purged);

  await queues.connect().connect();
  await until(async () => (await queues.stats(queue)).dead === lost.length);
  expect([runs, await queues.client.inspector.causes(queue)]).toMatchObject([
    [],
    [{ label: expect.stringContaining('ChildAbandonedError') }],
  ]);
  await queues.client.inspector.replay(queue, { all: true });
  await queues.idle(queue, true);
  expect(runs).toEqual(lost.map(() => ['fine', null]));
  for (const { queue: name } of lost)
    await until(async () => (await queues.keysLike(`{${name}}:abandoned`)).length === 0);
});

it('makes a dead letter of a child whose result cannot be passed on', async () => {
  const [{ queue, runs }, work] = [await parents(), freshName()];
  const options = [{ concurrency: 1 }, { maxMessageBytes: 1000 }] as const;
  await queues.listen(work, (size: number) => (size ? 'x'.repeat(size) : 1n), ...options);
  await queues.client.flow({ queue, data: {}, children: childrenOf(work, [600, 600, 0]) });
  await queues.idle(work, true);
  const { letters } = await queues.client.inspector.deadLetters(work);
  expect(letters.map(({ error }) => error.message).sort()).toEqual([
    expect.stringContaining('JSON'),
    expect.stringContaining('1000 bytes'),
  ]);
  expect(runs).toEqual([]);
  await queues.client.inspector.purge(queue);
  expect(await queues.keysLike(`${queue}}:children`)).toEqual([]);
});

const leaf = { queue: 'refused', data: 0 };
const cyclic: Flow = { ...leaf, children: [] };
cyclic.children!.push(cyclic);

it.each<[string, object]>([
  ['no key "opts"', { ...leaf, opts: {}, children: [leaf] }],
  ['takes no delay', { ...leaf, data: new QueueRecord(0, { delay: 1 }), children: [leaf] }],
  ['takes no ttl', { ...leaf, children: [{ ...leaf, data: new QueueRecord(0, { ttl: 1 }) }] }],
  [
    'twice',
    {
      ...leaf,
      children: childrenOf(
        'refused',
        range(2).map(() => new QueueRecord(0, { id: 'a' })),
      ),
    },
  ],
  ['100 levels', cyclic],
])('refuses a flow with "%s"', async (message, flow) => {
  await expect(queues.client.flow(flow as Flow)).rejects.toThrow(message);
  expect(await queues.stats('refused')).toMatchObject({ enqueued: 0 });
});
