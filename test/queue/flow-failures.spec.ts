import { once } from 'node:events';
import { defineQueue, type Flow, type ListenerOptions, PermanentError, QueueRecord } from '#queue';
import { Producer } from '../../libs/queue/src/engine/producer.js';
import { until } from '../support/until.js';
import { freshName, gate, useQueues } from './support/use-queues.js';

const queues = useQueues();
afterEach(() => jest.restoreAllMocks());

/** A parent whose children are good, bad until they are mended, and slow until the gate opens. */
async function startFlow(options: ListenerOptions) {
  const parents = queues.client.queue(defineQueue<string, unknown[]>(freshName(), { track: true }));
  const [children, slow, state] = [freshName(), gate(), { isMended: false }];
  await queues.listen(parents.name, (_, context) => context.childResults(), options);
  await queues.listen(children, async (name) => {
    if (name === 'bad' && !state.isMended) throw new PermanentError('Bad');
    if (name === 'slow') await slow.opened;
    return name;
  });
  const receipt = await queues.client.flow({
    queue: parents.name,
    data: 'parent',
    children: ['good', 'bad', 'slow'].map((data) => ({ queue: children, data })),
  });
  const untilCounts = (done: number, dead: number) =>
    until(
      async () =>
        JSON.stringify((await parents.job(receipt.id))?.children) ===
        JSON.stringify({ total: 3, done, dead }),
    );
  return { parents, children, slow, state, receipt, id: receipt.id, untilCounts };
}

it('shows that a parent waits and for what, and by default goes on once its dead child is replayed', async () => {
  const { parents, children, slow, state, receipt, id, untilCounts } = await startFlow({});
  await untilCounts(1, 1);
  expect(await parents.job(id)).toMatchObject({ state: 'waiting-children', data: 'parent' });
  expect(await queues.client.job(children, receipt.children[2].id)).toMatchObject({
    state: 'active',
    parentId: id,
  });
  state.isMended = true;
  await queues.client.inspector.replay(children, { all: true });
  slow.open();
  expect(await parents.waitFor(id)).toEqual(['good', 'bad', 'slow']);
  await untilCounts(3, 0);
});

it("with 'fail', makes the parent a dead letter while other children still run", async () => {
  const { parents, slow, id } = await startFlow({ onChildFailure: 'fail' });
  await expect(parents.waitFor(id)).rejects.toMatchObject({ name: 'ChildFailedError' });
  expect((await parents.job(id))?.children).toMatchObject({ total: 3, dead: 1 });
  expect(await queues.keysLike(`{${parents.name}}:children`)).toEqual([]);
  slow.open();
});

it("with 'continue', runs the parent with null for the dead child", async () => {
  const { parents, slow, id, untilCounts } = await startFlow({ onChildFailure: 'continue' });
  await untilCounts(1, 1);
  slow.open();
  expect(await parents.waitFor(id)).toEqual(['good', null, 'slow']);
  await untilCounts(2, 1);
});

it("applies the choice of a listener that starts after the child's death, and passes a failure upwards", async () => {
  const [parents, children] = [queues.client.queue(freshName()), freshName()];
  await queues.listen(children, () => Promise.reject(new PermanentError()));
  const middle = { queue: parents.name, data: 'middle', children: [{ queue: children, data: 1 }] };
  const receipt = await queues.client.flow({ queue: parents.name, data: 'top', children: [middle] });
  await until(async () => (await parents.job(receipt.children[0].id))?.children?.dead === 1);
  await queues.listen(parents.name, jest.fn(), { onChildFailure: 'fail' });
  await expect(parents.waitFor(receipt.id)).rejects.toMatchObject({ name: 'ChildFailedError' });
});

it('cancels a whole tree with cascade, running children too, and nothing else', async () => {
  const [parents, idle, busy, started, aborted] = [freshName(), freshName(), freshName(), gate(), gate()];
  await queues.listen(busy, (_, { signal }) => {
    started.open();
    return once(signal, 'abort').then(aborted.open);
  });
  const leaves = [
    { queue: idle, data: 1 },
    { queue: idle, data: new QueueRecord(2, { id: 'named', delay: 60_000 }) },
  ];
  const { id } = await queues.client.flow({
    queue: parents,
    data: 'top',
    children: [
      { queue: parents, data: 'middle', children: leaves },
      { queue: busy, data: 3 },
    ],
  });
  await queues.client.enqueue(idle, 'stranger');
  await started.opened;
  expect(await queues.client.cancel(parents, id, { cascade: true })).toBe(true);
  await aborted.opened;
  const received = await queues.collect(idle);
  await queues.idle([parents, idle, busy], true);
  expect([received, (await queues.stats(parents)).dead]).toEqual([['stranger'], 0]);
});

describe('a cascading cancel whose caller dies', () => {
  async function cancelPartly(cancels: number) {
    const queue = freshName();
    const node = (id: string, ...children: Flow[]): Flow => ({
      queue,
      data: new QueueRecord(id, { id }),
      children,
    });
    const flow = node('top', node('middle', node('leaf')));
    await queues.client.flow(flow);
    const { cancel } = Producer.prototype;
    let count = 0;
    jest.spyOn(Producer.prototype, 'cancel').mockImplementation(function (this: Producer, ...args) {
      return ++count > cancels ? Promise.reject(new Error('crashed')) : cancel.apply(this, args);
    });
    await expect(queues.client.cancel(queue, 'top', { cascade: true })).rejects.toThrow('crashed');
    jest.restoreAllMocks();
    const statesAfterRelay = async () => {
      await queues.collect(freshName());
      await queues.client.inspector.advanceClock(5000);
      await queues.idle([], true);
      return Promise.all(
        ['top', 'middle', 'leaf'].map(async (id) => (await queues.client.job(queue, id))?.state),
      );
    };
    return { queue, flow, statesAfterRelay };
  }

  it.each([0, 1, 2])('after %i of its 3 messages is finished by a server', async (cancels) => {
    const { statesAfterRelay } = await cancelPartly(cancels);
    expect(await statesAfterRelay()).toEqual(['canceled', 'canceled', 'canceled']);
  });

  it('spares a new flow that has taken the same ids', async () => {
    const { queue, flow, statesAfterRelay } = await cancelPartly(2);
    await queues.client.cancel(queue, 'leaf');
    const canceledAt = Date.now();
    await until(() => Date.now() > canceledAt);
    await queues.client.flow(flow);
    expect(await statesAfterRelay()).toEqual(['waiting-children', 'waiting-children', 'waiting']);
  });
});

it('runs a flow without children at once, and holds its data to the types of its queues', async () => {
  const [albums, photos] = [defineQueue<{ album: number }>(freshName()), defineQueue<string>(freshName())];
  const results = jest.fn();
  await queues.listen(albums.name, (_, context) => results(context.childResults()));
  const none: string[] = [];
  const children = none.map((data) => ({ queue: photos, data }));
  expect(await queues.client.flow({ queue: albums, data: { album: 7 }, children })).toMatchObject({
    children: [],
  });
  await queues.client.inspector.untilIdle(albums);
  expect(results.mock.calls).toEqual([[[]]]);
  // @ts-expect-error A photo is text.
  await queues.client.flow({ queue: albums, data: { album: 7 }, children: [{ queue: photos, data: 1 }] });
  // @ts-expect-error An album is no text.
  await queues.client.flow({ queue: albums, data: 'seven', children: [{ queue: photos, data: 'a' }] });
});
