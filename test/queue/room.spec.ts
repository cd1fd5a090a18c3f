// Whatever else fills Redis, the most important queue keeps its room.
import { PermanentError, QueueFullError, QueueRecord } from '#queue';
import { PAYMENTS_QUEUE } from '#topology';
import { GATEWAY_QUEUES } from '../../apps/gateway/src/gateway-queues.js';
import { until } from '../support/until.js';
import { freshName, range, useQueues } from './support/use-queues.js';

const MAX_MEMORY = 16 * 2 ** 20;
const queues = useQueues('single', { maxMemory: '16mb' });
const redis = () => queues.topology.servers[0];

async function shareUsed() {
  const info = await redis().command('INFO', 'memory');
  const field = (name: string) => Number(new RegExp(`^${name}:(\\d+)`, 'm').exec(info)![1]);
  return (field('used_memory') - field('mem_not_counted_for_evict')) / MAX_MEMORY;
}

async function expectRoom() {
  await until(async () => (await shareUsed()) < 0.7);
  await queues.client.enqueueAll('vital', range(1000));
  await queues.client.ping(['vital']);
}

it('stops feeding abandoned subscriptions, goes on feeding a live one, and feeds them again after a purge', async () => {
  const [exchange, live, ...abandoned] = range(5).map(() => freshName());
  const client = queues.connect({ whenFull: 'overflow' });
  const received = await queues.collect(live, { exchange });
  for (const queue of abandoned) await client.bind(exchange, queue, { plain: queue === abandoned[0] });
  const bindings = await client.inspector.bindings(exchange);
  const events = range(100).map(() => ({ topic: 'a', data: 'x'.repeat(1000) }));
  for (const round of range(60)) {
    for (const binding of bindings) await client.publishTo(exchange, binding, events);
    await until(() => received.length === (round + 1) * 100, { interval: 1 });
  }
  await expectRoom();
  // The feeding stopped just at the share from which memory counts as short, and buffers come and go around that.
  await client.command('ballast', 'SET', 'ballast', Buffer.alloc(2 ** 20));
  const listed = await queues.connect().inspector.subscriptions();
  expect(
    listed
      .filter(({ full }) => full)
      .map(({ queue }) => queue)
      .sort(),
  ).toEqual(abandoned.sort());
  const { queue, waiting, bytes } = listed.find(({ full }) => full)!;
  expect([bytes > waiting * 500, await client.inspector.purge(queue)]).toEqual([true, waiting]);
  expect(
    await client.publishTo(
      exchange,
      bindings.find((binding) => binding.queue === queue)!,
      events,
    ),
  ).toBe(true);
});

it('forgets the oldest finished ids when memory is short', async () => {
  const queue = freshName();
  await queues.collect(queue, { batch: 1000 });
  const idOf = (n: number) => `${'long-id-'.repeat(12)}${n}`;
  for (const round of range(70)) {
    await queues.client.enqueueAll(
      queue,
      range(1000).map((n) => new QueueRecord(0, { id: idOf(round * 1000 + n) })),
    );
    await until(async () => (await queues.stats(queue)).waiting === 0, { interval: 1 });
  }
  await queues.idle(queue);
  await expectRoom();
  expect([
    await queues.client.lookup(queue, idOf(0)),
    await queues.client.lookup(queue, idOf(69_999)),
  ]).toMatchObject([null, { state: 'done' }]);
});

it("keeps only a share of other clients' invalid pushes, says so, and keeps all of our own", async () => {
  const queue = freshName();
  const { server } = await queues.listen(queue, () => Promise.reject(new PermanentError('invalid')));
  const errors: string[] = [];
  server.on('error', ({ message }: Error) => errors.push(message));
  for (const _ of range(10)) {
    await queues.client.command(queue, 'RPUSH', queue, ...Array(100).fill('x'.repeat(20_000)));
    await queues.idle(queue);
  }
  await queues.client.enqueue(queue, new QueueRecord('x'.repeat(30_000), { id: 'ours' }));
  await queues.idle(queue);
  await expectRoom();
  const { dead, droppedDeadLetters } = await queues.stats(queue);
  expect([dead > 20, dead + droppedDeadLetters, errors]).toEqual([
    true,
    1001,
    [expect.stringContaining('no longer kept')],
  ]);
  expect(await queues.client.lookup(queue, 'ours')).toMatchObject({ state: 'dead' });
  await queues.client.inspector.discard(queue, { all: true });
  await queues.client.command(queue, 'RPUSH', queue, 'x'.repeat(20_000));
  await until(async () => (await queues.stats(queue)).dead === 1);
});

it('keeps only the start of an oversized push that has no room, and never sends it to the listener', async () => {
  const queue = freshName();
  const received = await queues.collect(queue, {}, { maxMessageBytes: 2 ** 20 });
  const sentBytes = async () =>
    Number(/total_net_output_bytes:(\d+)/.exec(await redis().command('INFO', 'stats'))![1]);
  const before = await sentBytes();
  await queues.client.command(queue, 'RPUSH', queue, 'x'.repeat(6e6), 'fine');
  await queues.idle(queue);
  expect((await sentBytes()) - before).toBeLessThan(1e6);
  expect([received, (await queues.client.inspector.deadLetters(queue)).letters]).toMatchObject([
    ['fine'],
    [{ bytes: 6e6, payloadLost: true, previewCut: true, error: { name: 'MessageTooLargeError' } }],
  ]);
});

it("leaves room for payments when another application's queue, with default settings, is never drained", async () => {
  const fill = async () => {
    for (;;) await queues.client.enqueue('undrained', Buffer.alloc(2 ** 14));
  };
  await Promise.allSettled(range(8).map(fill));
  await expect(fill()).rejects.toThrow(QueueFullError);
  const gateway = queues.connect({ ...GATEWAY_QUEUES, application: 'paybelt' });
  await gateway.enqueueAll(PAYMENTS_QUEUE, range(5000));
  await gateway.ping([PAYMENTS_QUEUE]);
});

it('refuses a queue with a share long before the others', async () => {
  const client = queues.connect({ memoryShares: { uploads: 0.5 } });
  const send = async () => {
    for (;;) await client.enqueue('uploads', Buffer.alloc(2 ** 19));
  };
  const outcomes = await Promise.allSettled(range(4).map(send));
  expect(outcomes).toEqual(Array(4).fill({ status: 'rejected', reason: expect.any(QueueFullError) }));
  await expectRoom();
});
