import { type ListenerOptions, QueueRecord, RetryAfterError } from '#queue';
import { until } from '../support/until.js';
import { freshName, gate, range, useQueues } from './support/use-queues.js';

const HOUR = 3_600_000;
const queues = useQueues();

/** The first letter of each name is its group. */
function enqueue(queue: string, ...names: string[]) {
  return queues.client.enqueueAll(
    queue,
    names.map((name) => new QueueRecord(name, { group: name[0] })),
  );
}

describe.each<[string, ListenerOptions]>([
  ['no limits', {}],
  ['one call for each group', { group: { concurrency: 1 } }],
])('a listener with %s', (_, options) => {
  const leftovers = async (queue: string) =>
    (await queues.keysLike(`{${queue}}`)).filter((key) => !key.endsWith(':meta'));

  it('rests only the group that was told to retry later, with no attempt used', async () => {
    const [queue, calls] = [freshName(), [] as [string, number, number][]];
    await queues.listen(
      queue,
      (name, { message }) => {
        if (calls.push([name, message.attempt, message.claimedAt]) === 1)
          throw new RetryAfterError(HOUR, { scope: 'group' });
      },
      options,
    );
    await enqueue(queue, 'a1');
    await until(async () => (await queues.client.inspector.groups(queue))[0].restingMs > 0);
    await enqueue(queue, 'a2', 'b1');
    await until(async () => (await queues.stats(queue)).completed > 0);
    // The last of the rest passes on the real clock, so that the listener has to wake by itself.
    const [{ restingMs }] = await queues.client.inspector.groups(queue);
    await queues.client.inspector.advanceClock(restingMs - 300);
    await queues.idle(queue);
    expect(calls.map(([name, attempt]) => `${name} ${attempt}`)).toEqual(['a1 1', 'b1 1', 'a1 1', 'a2 1']);
    expect(calls[2][2] - calls[0][2]).toBeGreaterThanOrEqual(HOUR);
    expect(await leftovers(queue)).toEqual([]);
  });

  it('pauses one group, and counts it', async () => {
    const [queue, { inspector }] = [freshName(), queues.client];
    await inspector.pause(queue, { group: 'a' });
    const received = await queues.collect(queue, options);
    await enqueue(queue, 'a1', 'b1', 'a2', 'b2');
    await queues.client.enqueueAll(queue, ['none', new QueueRecord('a0', { group: 'a', priority: -1 })]);
    await until(async () => (await queues.stats(queue)).completed === 3);
    expect(await inspector.groups(queue)).toEqual([
      { group: 'a', waiting: 3, active: 0, paused: true, restingMs: 0, limits: null },
    ]);
    expect(await inspector.isPaused(queue)).toBe(false);
    await inspector.resume(queue, { group: 'a' });
    await queues.idle(queue);
    expect(received.slice(3)).toEqual(['a0', 'a1', 'a2']);
    expect(await leftovers(queue)).toEqual([]);
  });

  it("gives one group limits in place of the listener's", async () => {
    const [queue, { inspector }, { open, opened }] = [freshName(), queues.client, gate()];
    const activeOf = async () =>
      Object.fromEntries((await inspector.groups(queue)).map(({ group, active }) => [group, active]));
    await inspector.setGroupLimits(queue, 'a', { concurrency: 2 });
    await enqueue(queue, ...range(5).flatMap((n) => [`a${n}`, `b${n}`]));
    for (const _ of range(2)) await queues.listen(queue, () => opened, options);
    await until(async () => (await activeOf()).a > 0);
    expect(await activeOf()).toEqual({ a: 2, b: options.group ? 1 : 5 });
    await inspector.setGroupLimits(queue, 'a', { concurrency: 3 });
    await until(async () => (await activeOf()).a === 3);
    open();
    await queues.idle(queue);
    await inspector.setGroupLimits(queue, 'a', null);
    expect(await leftovers(queue)).toEqual([]);
  });
});

it('holds one group to a rate of its own', async () => {
  const queue = freshName();
  await queues.client.inspector.setGroupLimits(queue, 'a', { rateLimit: { max: 2, per: 600_000 } });
  const received = await queues.collect<string>(queue);
  for (const n of range(4)) await enqueue(queue, `a${n}`, `b${n}`);
  await until(() => received.includes('b3'));
  expect(received.filter((name) => name[0] === 'a')).toEqual(['a0', 'a1']);
  await expect(queues.client.inspector.setGroupLimits(queue, 'a', { concurrency: 0 })).rejects.toThrow(
    'concurrency',
  );
});

it('counts more groups than one call reads', async () => {
  const queue = freshName();
  for (const n of range(150))
    await queues.client.enqueue(queue, new QueueRecord(n, { group: `g${n % 120}` }));
  const groups = await queues.client.inspector.groups(queue);
  expect(groups.map(({ waiting }) => waiting)).toEqual([...Array(30).fill(2), ...Array(90).fill(1)]);
});

it("takes another language's group, priority and headers", async () => {
  const queue = freshName();
  const element = (options: object, name: string) => `\x01PB${JSON.stringify(options)}\n"${name}"`;
  const flood = range(20).map((n) => element({ group: 'a' }, `a${n}`));
  const urgent = element({ priority: -1, headers: { tenant: 'ü\n' } }, 'urgent');
  await queues.client.command(
    queue,
    'RPUSH',
    queue,
    ...flood,
    element({ group: 7 }, 'b'),
    urgent,
    element({ priority: 0.5 }, 'bad'),
  );
  const seen: unknown[] = [];
  await queues.listen(
    queue,
    (name, { message }) => seen.push([name, message.group, message.priority, message.headers]),
    { concurrency: 1, group: { concurrency: 1 } },
  );
  await queues.idle(queue);
  expect(seen.slice(0, 3)).toEqual([
    ['urgent', undefined, -1, { tenant: 'ü\n' }],
    ['a0', 'a', 0, {}],
    ['b', '7', 0, {}],
  ]);
  expect(await queues.stats(queue)).toMatchObject({ completed: 22, dead: 1 });
});
