import { Test } from '@nestjs/testing';
import { TypeOrmModule } from '@nestjs/typeorm';
import { DataSource } from 'typeorm';
import {
  MessageTooLargeError,
  QueueModule,
  type QueueModuleOptions,
  QueueRecord,
  RedisQueueClient,
} from '#queue';
import { Outbox, OutboxMessage, OutboxModule } from '#queue/typeorm';
import { OutboxLock } from '../../libs/queue/src/typeorm/outbox-lock.js';
import { OutboxTable } from '../../libs/queue/src/typeorm/outbox-table.js';
import { createDatabase, type TestDatabase } from '../support/database.js';
import { until } from '../support/until.js';
import { freshName, gate, range, useQueues } from './support/use-queues.js';

const HOUR = 3_600_000;
const queues = useQueues();
const apps: { close(): Promise<void> }[] = [];
let database: TestDatabase;

beforeEach(async () => void (database = await createDatabase()));
afterEach(async () => {
  jest.restoreAllMocks();
  await Promise.all(apps.splice(0).map((app) => app.close()));
  await database.close();
});

/** By default it polls so rarely that only a commit can wake the relay. */
async function boot({
  pollInterval = 60_000,
  isStarted = true,
  ...options
}: Partial<QueueModuleOptions> & { pollInterval?: number; isStarted?: boolean } = {}) {
  const module = await Test.createTestingModule({
    imports: [
      QueueModule.forRoot({ url: queues.topology.url, ...options }),
      TypeOrmModule.forRoot({
        type: 'mysql',
        url: database.url,
        entities: [OutboxMessage],
        synchronize: true,
      }),
      OutboxModule.forRoot({ pollInterval }),
    ],
  }).compile();
  module.useLogger(false);
  apps.push(module);
  if (isStarted) await module.init();
  return { module, outbox: module.get(Outbox), source: module.get(DataSource) };
}

const untilEmpty = () => until(async () => (await database.count('queue_outbox')) === 0);

it('enqueues what commits and nothing that is rolled back, without waiting for an open transaction', async () => {
  const [queue, { outbox, source }, inserted, mayEnd] = [freshName(), await boot(), gate(), gate()];
  const received = await queues.collect(queue, { concurrency: 1 });
  const slow = source.transaction(async (manager) => {
    await manager.transaction((nested) => outbox.enqueue(nested, queue, 'slow'));
    inserted.open();
    await mayEnd.opened;
  });
  await inserted.opened;
  const undone = source.transaction(async (manager) => {
    await outbox.enqueue(manager, queue, 'undone');
    throw new Error('Out of stock');
  });
  await expect(undone).rejects.toThrow('Out of stock');
  await source.transaction((manager) => outbox.enqueueAll(manager, queue, range(20)));
  await untilEmpty();
  mayEnd.open();
  await slow;
  await until(() => received.length === 21);
  expect(received).toEqual([...range(20), 'slow']);
});

it('keeps the payload and every option of a message', async () => {
  const [queue, { outbox, source }] = [freshName(), await boot()];
  const seen: unknown[] = [];
  await queues.listen(queue, (data, { message }) => void seen.push([data, message.headers]), {
    concurrency: 1,
  });
  const text = { z: '\0\ud800😀\\', a: 0.1 + 0.2, large: 'x'.repeat(100_000) };
  const at = new Date(Date.now() + HOUR);
  const { id } = await source.transaction(async (manager) => {
    await outbox.enqueue(manager, queue, text, {
      headers: { tenant: 'a' },
      attempts: Infinity,
      orderKey: 'k',
    });
    await outbox.enqueue(manager, queue, Buffer.from([0, 255]), { id: 'bytes', orderKey: 'k' });
    await outbox.enqueue(manager, queue, 'a duplicate', { id: 'bytes', orderKey: 'k' });
    for (const n of [1, 2]) await outbox.enqueue(manager, queue, n, { debounce: { key: 'd', ms: 2 * HOUR } });
    return outbox.enqueue(manager, queue, 'later', { delay: at, priority: 7, group: 'g' });
  });
  await untilEmpty();
  await queues.idle(queue);
  expect(seen).toEqual([
    [text, { tenant: 'a' }],
    [Buffer.from([0, 255]), {}],
  ]);
  expect((await queues.client.inspector.list(queue, { state: 'delayed' })).messages).toMatchObject([
    { id, dueAt: at.getTime(), priority: 7, group: 'g' },
    { preview: '2' },
  ]);
});

it('keeps the order of each key, and relays each row once, from three replicas', async () => {
  const queue = freshName();
  const received = await queues.collect<[number, number]>(queue, { concurrency: 8, dedupeWindow: 0 });
  const replicas = [await boot(), await boot(), await boot()];
  await Promise.all(
    range(6).map(async (key) => {
      for (const n of range(30)) {
        const { source, outbox } = replicas[(key + n) % 3];
        await source.transaction((manager) =>
          outbox.enqueue(manager, queue, [key, n], { orderKey: `k${key}` }),
        );
      }
    }),
  );
  await untilEmpty();
  await queues.idle(queue);
  expect(range(6).map((key) => received.filter(([each]) => each === key).map(([, n]) => n))).toEqual(
    range(6).map(() => range(30)),
  );
});

it('relays the commits that found the lock taken as soon as it is free, however many they were', async () => {
  const [queue, { outbox, source }] = [freshName(), await boot()];
  const holder = new OutboxLock(queues.client, database.name);
  const take = jest.spyOn(OutboxLock.prototype, 'take');
  for (const n of range(20)) {
    await until(() => holder.take());
    take.mockClear();
    await outbox.enqueue(source.manager, queue, n);
    await until(() => take.mock.results.at(-1), { interval: 1 }).then(({ value }) => value);
  }
  await holder.release();
  await untilEmpty();
  expect(await queues.stats(queue)).toMatchObject({ waiting: 20 });
});

it.each<[string, object, string]>([
  ['taking the lock', OutboxLock.prototype, 'take'],
  ['reading', OutboxTable.prototype, 'read'],
  ['pushing', RedisQueueClient.prototype, 'enqueuePrepared'],
  ['deleting', OutboxTable.prototype, 'delete'],
])('does not wait for the poll after a failure in %s', async (_, owner, method) => {
  const [queue, { outbox, source }] = [freshName(), await boot()];
  const step = jest.spyOn(owner as Record<string, () => Promise<unknown>>, method);
  step.mockRejectedValueOnce(new Error('Try again'));
  await outbox.enqueue(source.manager, queue, 1);
  await untilEmpty();
  expect(step.mock.calls.length).toBeGreaterThan(1);
  expect(await queues.stats(queue)).toMatchObject({ waiting: 1 });
});

it('refuses a message that is too large or has a wrong option before the commit', async () => {
  const { outbox, source } = await boot({ maxMessageBytes: 1000 });
  await expect(outbox.enqueue(source.manager, 'q', 'x'.repeat(2000))).rejects.toThrow(MessageTooLargeError);
  await expect(outbox.enqueue(source.manager, 'q', 1, { priority: 0.5 })).rejects.toThrow('priority');
  expect(await database.count('queue_outbox')).toBe(0);
});

it('relays what another process left, and sets aside only the rows that the queue refuses', async () => {
  const queue = freshName();
  const received = await queues.collect(queue, { concurrency: 1 });
  await queues.client.enqueue(queue, new QueueRecord('first', { id: 'taken', fingerprint: 'a' }));
  const { outbox, source } = await boot({ isStarted: false });
  const conflict = new QueueRecord('other', { id: 'taken', fingerprint: 'b' });
  await outbox.enqueueAll<unknown>(source.manager, queue, [1, 'x'.repeat(2000), 2, conflict, 3]);
  await boot({ maxMessageBytes: 1000 });
  await until(async () => received.length === 4 && (await database.count('queue_outbox')) === 2);
  expect(received).toEqual(['first', 1, 2, 3]);
  expect(await database.query('SELECT error FROM queue_outbox ORDER BY position')).toEqual([
    { error: expect.stringContaining('MessageTooLargeError') },
    { error: expect.stringContaining('IdConflictError') },
  ]);
});

it('goes on with other queues while one takes nothing, and doubles nothing after a lost answer', async () => {
  const [full, other, { module, outbox, source }] = [
    freshName(),
    freshName(),
    await boot({ pollInterval: 50 }),
  ];
  const client = module.get(RedisQueueClient);
  const push = client.enqueuePrepared.bind(client);
  const failing = jest.spyOn(client, 'enqueuePrepared').mockImplementation(async (queue, records) => {
    const receipts = await push(queue, records);
    if (queue === full) throw new Error('Redis did not answer in time');
    return receipts;
  });
  await outbox.enqueueAll(source.manager, full, range(2500));
  await outbox.enqueue(source.manager, other, 'passes');
  await until(async () => (await queues.stats(other)).waiting === 1);
  failing.mockRestore();
  await untilEmpty();
  expect(await queues.stats(full)).toMatchObject({ waiting: 2500 });
});

it("runs the client's hooks once, in the caller's context", async () => {
  let traces = 0;
  const telemetry = { inject: (headers: Record<string, string>) => void (headers.trace = String(++traces)) };
  const [queue, { outbox, source }] = [freshName(), await boot({ telemetry: telemetry as never })];
  const seen: unknown[] = [];
  await queues.listen(queue, (_, { message }) => void seen.push(message.headers.trace));
  await source.transaction(async (manager) => {
    await outbox.enqueue(manager, queue, 1);
    expect(traces).toBe(1);
  });
  await until(() => seen.length > 0);
  expect([seen, traces]).toEqual([['1'], 1]);
});
