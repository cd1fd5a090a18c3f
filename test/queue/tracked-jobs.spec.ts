import { firstValueFrom } from 'rxjs';
import {
  defineQueue,
  JobCanceledError,
  JobNotFoundError,
  PermanentError,
  QueueRecord,
  type Job,
  WaitTimeoutError,
} from '#queue';
import { until } from '../support/until.js';
import { freshName, gate, QUICK_RETRIES, range, useQueues } from './support/use-queues.js';

const queues = useQueues();

function tracked<Data = unknown, Result = unknown>() {
  return queues.client.queue(defineQueue<Data, Result>(freshName(), { track: true }));
}

it('gives every message a job with its data and times, and takes equal messages as two', async () => {
  const [queue, { open, opened }] = [tracked<{ n: number }, number>(), gate()];
  const before = Date.now();
  const [{ id }, twin] = await queue.enqueueAll([{ n: 2 }, { n: 2 }]);
  expect([twin.duplicate, twin.id === id]).toEqual([false, false]);
  const waiting = await queue.job(id);
  expect(waiting).toEqual({
    ...{ id, state: 'waiting', data: { n: 2 }, progress: null, result: null, error: null, attempts: 0 },
    ...{ enqueuedAt: expect.any(Number), startedAt: null, finishedAt: null, parentId: null, children: null },
  });
  await queues.listen(queue.name, ({ n }) => opened.then(() => n * 10));
  const active = await until(async () => (await queue.job(id))?.state === 'active' && queue.job(id));
  open();
  expect(await queue.waitFor(id)).toBe(20);
  const done = (await queue.job(id))!;
  expect(done).toMatchObject({
    state: 'done',
    data: { n: 2 },
    result: 20,
    attempts: 1,
    startedAt: active.startedAt,
  });
  const times = [before, done.enqueuedAt!, done.startedAt!, done.finishedAt!, Date.now()];
  expect(times).toEqual(times.toSorted((a, b) => a - b));
});

it('shows another client each step of a job, and completes at its end', async () => {
  const [queue, steps] = [tracked<string, Buffer>(), range(3).map(() => gate())];
  const { id } = await queue.enqueue('video');
  const seen: Job[] = [];
  const watching = queues
    .connect()
    .watch(queue.name, id)
    .forEach((job) => steps[seen.push(job) - 1]?.open());
  await steps[0].opened;
  await queues.listen(queue.name, async (_, context) => {
    await steps[1].opened;
    await context.progress(40);
    await steps[2].opened;
    return Buffer.from([255]);
  });
  await watching;
  expect(seen.map(({ state, progress, result }) => [state, progress, result])).toEqual([
    ['waiting', null, null],
    ['active', null, null],
    ['active', 40, null],
    ['done', 40, Buffer.from([255])],
  ]);
});

it('hears of an end without polling for it', async () => {
  const queue = tracked<number, number>();
  await queues.listen(queue.name, (n: number) => n + 1);
  // The poll comes once a second, so waiting for it would outlast the test.
  for (const n of range(200)) expect(await queue.waitFor((await queue.enqueue(n)).id)).toBe(n + 1);
}, 30_000);

it('gives each waiter its own result, whatever else ends in the same claim', async () => {
  const queue = tracked<number, unknown>();
  const options = [
    {},
    { id: 'chosen' },
    { orderKey: 'k' },
    { orderKey: 'k' },
    { group: 'g' },
    {},
    { priority: 1 },
    {},
    {},
  ];
  const results = ['\x1f', 1, null, Buffer.from([31]), { a: '' }, 'x'.repeat(1000), '', 'é', 'never'];
  const receipts = await queue.enqueueAll(options.map((each, n) => new QueueRecord(n, each)));
  const outcomes = Promise.all(receipts.map(({ id }) => queue.waitFor(id).catch(({ name }) => name)));
  const handler = async (n: number) => {
    if (results[n] === 'never') await queues.client.cancel(queue.name, receipts[n].id);
    return results[n];
  };
  await queues.listen(queue.name, handler, { group: { concurrency: 1 } });
  expect(await outcomes).toEqual([...results.slice(0, -1), 'JobCanceledError']);
  await queues.idle(queue.name);
  const jobs = await Promise.all(receipts.map(({ id }) => queue.job(id)));
  expect(jobs.slice(0, -1)).toMatchObject(results.slice(0, -1).map((result, data) => ({ data, result })));
  expect(await queues.keysLike(`{${queue.name}}:[gl]`)).toEqual([]);
  expect(await queues.client.command(queue.name, 'HKEYS', `{${queue.name}}:ids`)).toEqual(['chosen']);
});

it("rejects with the last attempt's error, and follows the job again after a replay", async () => {
  const queue = tracked<string, string>();
  let isMended = false;
  const handler = () => (isMended ? 'fine' : Promise.reject(new RangeError('No such page')));
  await queues.listen(queue.name, handler, { attempts: 2, ...QUICK_RETRIES });
  const { id } = await queue.enqueue('page');
  const error: unknown = await queue.waitFor(id).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(Error);
  expect(error).toMatchObject({ name: 'RangeError', message: 'No such page' });
  const times = { startedAt: expect.any(Number), finishedAt: expect.any(Number) };
  expect(await queue.job(id)).toMatchObject({ state: 'dead', data: 'page', attempts: 2, ...times });
  isMended = true;
  await queues.client.inspector.pause(queue);
  await queues.client.inspector.replay(queue, { all: true });
  expect(await queue.job(id)).toMatchObject({ state: 'waiting', data: 'page' });
  await queues.client.inspector.resume(queue);
  expect(await queue.waitFor(id)).toBe('fine');
});

it('rejects for a job that is canceled or unknown, at the timeout, and when the client closes', async () => {
  const [queue, other] = [tracked(), queues.connect()];
  const { id } = await queue.enqueue(1);
  await expect(queue.waitFor('unknown')).rejects.toThrow(JobNotFoundError);
  await expect(firstValueFrom(queue.watch('unknown'))).rejects.toThrow(JobNotFoundError);
  await expect(queue.waitFor(id, { timeout: 20 })).rejects.toThrow(WaitTimeoutError);
  await Promise.all([expect(other.waitFor(queue.name, id)).rejects.toThrow('closed'), other.close()]);
  await Promise.all([expect(queue.waitFor(id)).rejects.toThrow(JobCanceledError), queue.cancel(id)]);
});

it('follows a message with an id in a queue that is not tracked', async () => {
  const queue = queues.client.queue(freshName());
  await queue.enqueue(1, { id: 'a' });
  const waiting = queue.waitFor('a');
  await queues.listen(queue.name, () => 'kept', { keepResult: 60_000 });
  expect(await waiting).toBe('kept');
});

it('lists finished jobs, newest first, and keeps no more than the count', async () => {
  const queue = tracked<number>();
  await queues.listen(queue.name, jest.fn(), { keepFinished: { count: 3 } });
  const ids: string[] = [];
  for (const n of range(5)) {
    ids.push((await queue.enqueue(n)).id);
    await queue.waitFor(ids[n]);
    const { finishedAt } = (await queue.job(ids[n]))!;
    await until(async () => (await queues.client.now(queue.name)) > finishedAt!);
  }
  const { inspector } = queues.client;
  const first = await inspector.list(queue, { state: 'done', limit: 2 });
  const second = await inspector.list(queue, { state: 'done', cursor: first.nextCursor });
  expect([...first.messages, ...second.messages].map(({ preview }) => preview)).toEqual(['4', '3', '2']);
  expect([await queue.job(ids[1]), (await inspector.stats(queue)).done]).toEqual([null, 3]);
  expect(await inspector.purge(queue, { states: ['done'], enqueuedUpTo: first.messages[1].finishedAt })).toBe(
    2,
  );
});

it('leaves nothing of a job after its age, however it ended', async () => {
  const queue = tracked<unknown>();
  const handler = (data: unknown) => data === 'dead' && Promise.reject(new PermanentError());
  await queue.enqueue('purged');
  await queues.client.inspector.purge(queue);
  await queue.enqueueAll(['done', 'dead', 'x'.repeat(40_000)]);
  await queue.enqueue('chosen', { id: 'a' });
  await queues.client.command(queue.name, 'RPUSH', queue.name, 'plain');
  await queues.listen(queue.name, handler, { keepFinished: { age: 50 }, dedupeWindow: 0 });
  await queues.idle(queue.name);
  await queues.client.inspector.discard(queue, { all: true });
  await until(async () => String(await queues.keysLike(`{${queue.name}}`)) === `{${queue.name}}:meta`);
});

it('erases the payloads of waiting and finished jobs', async () => {
  const queue = tracked<string>();
  const { app } = await queues.listen(queue.name, jest.fn());
  const done = await queue.enqueue('secret 1');
  await queue.waitFor(done.id);
  await app.close();
  const waiting = await queue.enqueue('secret 2');
  expect(
    await queues.client.inspector.replacePayloads(queue, [{ startsWith: '"secret', data: 'gone' }]),
  ).toBe(2);
  expect([await queue.job(done.id), await queue.job(waiting.id)]).toMatchObject([
    { data: 'gone' },
    { data: 'gone' },
  ]);
});

it('tracks the messages of a producer that knows only the name, also behind a backlog', async () => {
  const queue = queues.client.queue(freshName());
  await queues.client.inspector.pause(queue);
  await queues.listen(queue.name, (n: number) => n + 1, { keepFinished: {} });
  const ids: string[] = [];
  for (const n of range(4))
    ids.push((await queue.enqueue(n, n === 3 ? { id: 'a', fingerprint: 'f' } : undefined)).id);
  expect(await Promise.all(ids.map((id) => queue.job(id)))).toMatchObject(
    range(4).map((data) => ({ state: 'waiting', data })),
  );
  await queues.client.inspector.resume(queue);
  expect(await Promise.all(ids.map((id) => queue.waitFor(id)))).toEqual([1, 2, 3, 4]);
  expect(await queue.enqueue(3, { id: 'a', fingerprint: 'f' })).toMatchObject({ duplicate: true });
});

it("does not give an earlier job's result for a purged message with the same id", async () => {
  const queue = tracked();
  await queues.listen(queue.name, () => 'first', { dedupeWindow: 0 });
  await queue.waitFor((await queue.enqueue(1, { id: 'a' })).id);
  await queue.enqueue(2, { id: 'a', delay: 60_000 });
  await queues.client.inspector.purge(queue);
  expect(await queue.job('a')).toBeNull();
});
