// Each job feature as a Nest application uses it, with two processes' servers, on every topology.
import { defineQueue, PermanentError, type QueueContext, QueueRecord, RetryAfterError } from '#queue';
import { until } from '../support/until.js';
import { freshName, gate, type Handler, range, useQueues } from './support/use-queues.js';

const HOUR = 3_600_000;

describe.each(['single', 'sentinel', 'cluster'] as const)('on %s', (topology) => {
  const queues = useQueues(topology);
  const fresh = () => queues.client.queue(defineQueue<any, any>(freshName()));
  const listenTwice = (name: string, handler: Handler, options = {}) =>
    Promise.all(range(2).map(() => queues.listen(name, handler, options)));
  const pass = (milliseconds: number) => queues.client.inspector.advanceClock(milliseconds + 1);

  it('follows a job through its states, to its progress and result', async () => {
    const [queue, finished] = [fresh(), gate()];
    const stateOf = async () => (await queue.job('a'))?.state;
    expect(await queue.job('a')).toBeNull();
    await queue.enqueue(21, { id: 'a', delay: HOUR });
    expect(await stateOf()).toBe('delayed');
    const double = async (n: number, context: QueueContext) => {
      await context.progress({ percent: 50 });
      await finished.opened;
      return n * 2;
    };
    await listenTwice(queue.name, double, { keepResult: HOUR });
    await pass(HOUR);
    await until(async () => (await queue.job('a'))?.progress);
    expect(await queue.job('a')).toMatchObject({ state: 'active', progress: { percent: 50 } });
    finished.open();
    await queues.idle(queue.name);
    expect(await queue.job('a')).toMatchObject({ state: 'done', result: 42, attempts: 1 });
  });

  it('cancels a waiting job and a running one', async () => {
    const [queue, started] = [fresh(), [] as string[]];
    await queue.enqueueAll(['waiting', 'running'].map((id) => new QueueRecord(id, { id })));
    expect(await queue.job('waiting')).toMatchObject({ state: 'waiting' });
    expect(await queue.cancel('waiting')).toBe(true);
    await listenTwice(queue.name, (id: string, { signal }) => {
      started.push(id);
      return new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
    });
    await until(() => started.length > 0);
    expect(await queue.cancel('running')).toBe(true);
    await queues.idle(queue.name, true);
    expect(started).toEqual(['running']);
    for (const id of ['waiting', 'running']) expect(await queue.job(id)).toMatchObject({ state: 'canceled' });
    expect(await queue.cancel('unknown')).toBe(false);
  });

  it('runs lower priorities first', async () => {
    const queue = fresh();
    await queue.enqueueAll([5, undefined, -1, 2, 5].map((priority, n) => new QueueRecord(n, { priority })));
    const received = await queues.collect(queue.name, { concurrency: 1 });
    await queues.idle(queue.name);
    expect(received).toEqual([2, 1, 3, 0, 4]);
  });

  it("uses a job's own attempts and fixed backoff, and shows a failure before the last", async () => {
    const [queue, failed] = [fresh(), jest.fn()];
    const servers = await listenTwice(queue.name, () => Promise.reject(new RangeError('no luck')));
    for (const { server } of servers) server.on('failed', failed);
    await queue.enqueue(0, { id: 'a', attempts: 2, backoff: HOUR });
    await queues.idle(queue.name);
    expect(await queue.job('a')).toMatchObject({
      state: 'delayed',
      attempts: 1,
      error: { message: 'no luck' },
    });
    expect(failed.mock.calls).toMatchObject([[{ id: 'a', attempt: 1, retryInMs: HOUR }]]);
    await pass(HOUR);
    await queues.idle(queue.name, true);
    expect(await queue.job('a')).toMatchObject({ state: 'dead', attempts: 2 });
  });

  it('makes a dead letter of a job that snoozes and then throws PermanentError', async () => {
    const queue = fresh();
    await queues.listen(queue.name, (_, context) => {
      context.snooze(50);
      throw new PermanentError('never');
    });
    await queue.enqueue(0);
    await queues.idle(queue.name, true);
    expect(await queues.stats(queue.name)).toMatchObject({ dead: 1 });
  });

  it('drops a job past its time to live, and keeps the last of debounced ones', async () => {
    const queue = fresh();
    await queue.enqueue('stale', { ttl: 1000 });
    for (const version of ['v1', 'v2', 'v3'])
      await queue.enqueue(version, { debounce: { key: 'doc', ms: HOUR } });
    await pass(HOUR);
    const received = await queues.collect(queue.name);
    await queues.idle(queue.name, true);
    expect(received).toEqual(['v3']);
  });

  it('limits a whole queue and each group across processes, and serves groups in turn', async () => {
    const [queue, finished] = [fresh(), gate()];
    const started: string[] = [];
    const groups = [...Array(20).fill('large'), 'a', 'a', 'b', 'c'];
    await queue.enqueueAll(groups.map((group) => new QueueRecord(group, { group })));
    const options = { globalConcurrency: 3, group: { concurrency: 1 } };
    await listenTwice(queue.name, (group: string) => started.push(group) && finished.opened, options);
    await until(() => started.length >= 3);
    expect(await queues.stats(queue.name)).toMatchObject({ active: 3 });
    expect(started.toSorted()).toEqual(['a', 'b', 'large']);
    finished.open();
    await queues.idle(queue.name);
    expect(started.toSorted()).toEqual(groups.toSorted());
  });

  it('holds each group to its rate, and rests the whole queue for a RetryAfterError', async () => {
    const [limited, resting] = [fresh(), fresh()];
    const received = await queues.collect<string>(limited.name, {
      group: { rateLimit: { max: 1, per: HOUR } },
    });
    await limited.enqueueAll(['a', 'a', 'b'].map((group) => new QueueRecord(group, { group })));
    const attempts: number[] = [];
    await listenTwice(resting.name, (_, { message }) => {
      if (attempts.push(message.attempt) === 1) throw new RetryAfterError(HOUR);
    });
    await resting.enqueue(1);
    await until(async () => attempts.length === 1 && (await queues.stats(resting.name)).active === 0);
    await resting.enqueue(2);
    await until(() => received.length === 2);
    expect([received.toSorted(), await queues.stats(resting.name)]).toMatchObject([
      ['a', 'b'],
      { waiting: 2 },
    ]);
    await pass(HOUR);
    await queues.idle([limited.name, resting.name]);
    expect([received.length, attempts]).toEqual([3, [1, 1, 1]]);
  });

  it('runs a flow across queues, and a schedule to its limit', async () => {
    const [parts, totals, ticks] = [fresh().name, fresh().name, fresh()];
    const sums: unknown[] = [];
    await listenTwice(parts, (n: number) => n * n);
    await listenTwice(totals, (_, context) => sums.push(context.childResults()));
    await queues.client.flow({
      queue: totals,
      data: {},
      children: range(4).map((data) => ({ queue: parts, data })),
    });
    await queues.idle([parts, totals], true);
    expect(sums).toEqual([[0, 1, 4, 9]]);

    const received = await queues.collect(ticks.name);
    await ticks.schedule('tick', { every: HOUR, limit: 2 }, 'tick');
    for (const _ of range(3)) await pass(HOUR).then(() => queues.idle(ticks.name));
    expect(received).toEqual(['tick', 'tick']);
  });

  it('lists by state and purges', async () => {
    const [queue, { inspector }] = [fresh(), queues.client];
    await queue.enqueueAll([
      new QueueRecord(1, { id: 'now' }),
      new QueueRecord(2, { id: 'later', delay: HOUR }),
    ]);
    for (const [state, id] of [
      ['waiting', 'now'],
      ['delayed', 'later'],
    ] as const)
      expect((await inspector.list(queue.name, { state })).messages).toMatchObject([{ id }]);
    await inspector.purge(queue.name);
    expect(await queues.stats(queue.name)).toMatchObject({ waiting: 0, delayed: 0 });
  });

  it("refuses another application's listener at boot", async () => {
    const { name } = fresh();
    await queues.listen(name, jest.fn(), {}, { application: 'shop' });
    await queues.listen(name, jest.fn(), {}, { application: 'shop' });
    for (const application of ['other', undefined])
      await expect(queues.listen(name, jest.fn(), {}, { application })).rejects.toThrow('shop');
  });
});
