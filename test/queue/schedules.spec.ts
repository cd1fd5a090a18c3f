import { QueueRecord } from '#queue';
import { until } from '../support/until.js';
import { freshName, gate, range, useQueues } from './support/use-queues.js';

const HOUR = 3_600_000;
const queues = useQueues();

async function scheduleOf(queue: string) {
  return (await queues.client.inspector.schedules()).find((each) => each.queue === queue)!;
}

/** Moves the clock to the schedule's next occurrence, and waits until that has been dealt with. */
async function nextOccurrence(queue: string) {
  const { nextAt } = await scheduleOf(queue);
  await queues.client.inspector.advanceClock(HOUR);
  await until(async () => (await scheduleOf(queue)).nextAt !== nextAt);
}

it('leaves one occurrence waiting on a paused queue, and goes on after it', async () => {
  const queue = freshName();
  const received = await queues.collect(queue);
  await queues.client.inspector.pause(queue);
  await queues.client.schedule(queue, 'beat', { every: HOUR });
  for (const _ of range(4)) await nextOccurrence(queue);
  expect(await queues.stats(queue)).toMatchObject({ waiting: 1 });
  await queues.client.inspector.resume(queue);
  await queues.idle(queue);
  await nextOccurrence(queue);
  await queues.idle(queue);
  expect(received).toHaveLength(2);
});

it('starts no run beside a slow one, even when the schedule is changed meanwhile', async () => {
  const [queue, finished] = [freshName(), gate()];
  const started: unknown[] = [];
  for (const _ of range(2)) await queues.listen(queue, (data) => started.push(data) && finished.opened);
  await queues.client.schedule(queue, 'report', { every: HOUR }, 'old');
  await nextOccurrence(queue);
  await nextOccurrence(queue);
  await queues.client.schedule(queue, 'report', { every: HOUR }, 'new');
  await nextOccurrence(queue);
  expect(await queues.stats(queue)).toMatchObject({ enqueued: 1 });
  finished.open();
  await queues.idle(queue);
  await nextOccurrence(queue);
  await queues.idle(queue);
  expect(started).toEqual(['old', 'new']);
});

it('ends at its limit, and is not started anew by the next boot', async () => {
  const queue = freshName();
  const received = await queues.collect(queue);
  const declare = () => queues.client.schedule(queue, 'twice', { every: HOUR, limit: 2 }, 'tick');
  for (const _ of range(4)) {
    await declare();
    await queues.client.inspector.advanceClock(HOUR + 1000);
    await queues.idle(queue);
  }
  expect(received).toEqual(['tick', 'tick']);
  expect(await scheduleOf(queue)).toEqual({
    queue,
    name: 'twice',
    repeat: { every: HOUR, limit: 2 },
    data: 'tick',
    options: {},
    runs: 2,
    nextAt: null,
  });
  await queues.client.unschedule(queue, 'twice');
  expect(await scheduleOf(queue)).toBeUndefined();
});

it('runs between its start and its end, and can still be declared after the end', async () => {
  const queue = freshName();
  const dueTimes: number[] = [];
  await queues.listen(queue, (_, { message }) => dueTimes.push(Number(message.id.split('@')[1])));
  const startDate = Date.now() + 2 * HOUR;
  const repeat = { every: HOUR, startDate, endDate: new Date(startDate + 1.5 * HOUR) };
  for (const _ of range(6)) {
    await queues.client.schedule(queue, 'campaign', repeat);
    await queues.client.inspector.advanceClock(HOUR);
    await queues.idle(queue);
  }
  expect(dueTimes).toEqual([startDate, startDate + HOUR]);
  expect(await scheduleOf(queue)).toMatchObject({ runs: 2, nextAt: null });
});

it("delivers a record's payload with its options, and a Buffer as bytes", async () => {
  const [queue, bytes] = [freshName(), Buffer.from([0, 200, 10])];
  const seen: unknown[] = [];
  await queues.listen(queue, (data, { message }) => seen.push([data, message.headers, message.orderKey]));
  const record = new QueueRecord(bytes, { headers: { from: 'schedule' }, orderKey: 'key' });
  await queues.client.schedule(queue, 'bytes', { every: HOUR, limit: 1 }, record);
  await nextOccurrence(queue);
  await queues.idle(queue);
  expect(seen).toEqual([[bytes, { from: 'schedule' }, 'key']]);
  expect(await scheduleOf(queue)).toMatchObject({ data: bytes, options: record.options });
});

it.each([
  [{ every: HOUR, pattern: '* * * * *' }, {}, 'no option "pattern"'],
  [{ every: HOUR, limit: 0 }, {}, 'limit must be'],
  [{ every: HOUR, endDate: 'tomorrow' }, {}, 'endDate must be'],
  [{ every: HOUR, endDate: new Date(NaN) }, {}, 'endDate must be'],
  [{ every: HOUR }, new QueueRecord({}, { delay: 5 }), 'takes no delay'],
])('refuses %j with %j', (repeat, data, message) =>
  expect(queues.client.schedule('refused', 'x', repeat as never, data)).rejects.toThrow(message),
);
