import { QueueRecord } from '#queue';
import { until } from '../support/until.js';
import { freshName, range, useQueues } from './support/use-queues.js';

const queues = useQueues();
const [HOUR, DAY] = [3_600_000, 86_400_000];

async function after(milliseconds: number, queue: string) {
  await queues.client.inspector.advanceClock(milliseconds);
  await queues.idle(queue);
}

describe('delays', () => {
  it('are never early, by duration or by date', async () => {
    const queue = freshName();
    const earliness: number[] = [];
    const now = () => performance.timeOrigin + performance.now();
    await queues.listen(queue, ({ due, byDate }) => earliness.push(due - (byDate ? Date.now() : now())));
    for (const delay of range(60)) {
      const date = new Date(Date.now() + delay);
      await queues.client.enqueue(queue, new QueueRecord({ due: now() + delay }, { delay }));
      await queues.client.enqueue(queue, new QueueRecord({ due: +date, byDate: true }, { delay: date }));
    }
    await queues.idle(queue, true);
    expect(earliness).toHaveLength(120);
    expect(Math.max(...earliness)).toBeLessThanOrEqual(0);
  });

  it('last for months without overflowing a timer', async () => {
    const queue = freshName();
    const received = await queues.collect(queue);
    await queues.client.enqueue(queue, new QueueRecord('late', { delay: 180 * DAY }));
    await after(179 * DAY, queue);
    expect(received).toEqual([]);
    await after(DAY + 1, queue);
    expect(received).toEqual(['late']);
  });

  it('keep the order of messages that are due together', async () => {
    const queue = freshName();
    const received = await queues.collect(queue);
    await queues.client.enqueueAll(
      queue,
      range(2500).map((n) => new QueueRecord(n, { delay: HOUR, orderKey: `k${n % 500}` })),
    );
    await after(HOUR + 1, queue);
    expect(received.filter((n) => (n as number) % 500 === 3)).toEqual([3, 503, 1003, 1503, 2003]);
    expect(received).toHaveLength(2500);
  });

  it('can be cancelled by a chosen or a generated id, which is then free again', async () => {
    const queue = freshName();
    const received = await queues.collect(queue);
    const { id } = await queues.client.enqueue(queue, new QueueRecord('first', { delay: HOUR }));
    await queues.client.enqueue(queue, new QueueRecord('second', { id: 'mine', delay: HOUR }));
    const cancelled = await Promise.all(
      [id, 'mine', 'mine', 'other'].map((each) => queues.client.cancel(queue, each)),
    );
    expect(cancelled).toEqual([true, true, false, false]);
    await queues.client.enqueue(queue, new QueueRecord('third', { id: 'mine', delay: HOUR }));
    await after(2 * HOUR, queue);
    expect(received).toEqual(['third']);
  });

  it('let a listener snooze past dedupe without using an attempt', async () => {
    const queue = freshName();
    const seen: number[][] = [];
    await queues.listen(
      queue,
      (_, context) => {
        seen.push([context.message.attempt, context.message.snoozes]);
        if (seen.length < 3) context.snooze(HOUR);
      },
      { attempts: 1 },
    );
    await queues.client.enqueue(queue, new QueueRecord({}, { id: 'poll' }));
    await queues.idle(queue);
    for (let i = 0; i < 3; i++) await after(HOUR + 1, queue);
    expect(seen).toEqual([
      [1, 0],
      [1, 1],
      [1, 2],
    ]);
  });
});

describe('schedules', () => {
  it('fire once for each occurrence however many replicas run and declare them', async () => {
    const queue = freshName();
    const replicas = await Promise.all(range(3).map(() => queues.collect(queue)));
    await Promise.all(
      range(3).map(() => queues.connect().schedule(queue, 'report', { every: HOUR }, 'tick')),
    );
    for (const count of [1, 2, 3]) {
      await after(HOUR, queue);
      expect(replicas.flat()).toEqual(Array(count).fill('tick'));
    }
    await after(10 * HOUR, queue);
    expect(replicas.flat()).toHaveLength(4);
    expect(await queues.client.unschedule(queue, 'report')).toBe(true);
    await after(10 * HOUR, queue);
    expect(replicas.flat()).toHaveLength(4);
  });

  it('keep running on the real clock', async () => {
    const queue = freshName();
    const ids: string[] = [];
    await queues.listen(queue, (_, { message }) => ids.push(message.id));
    await queues.client.schedule(queue, 'beat', { every: 30 });
    await until(() => ids.length >= 4);
    await queues.client.unschedule(queue, 'beat');
    const times = ids.map((id) => Number(id.split('@')[1]));
    expect(new Set(times.map((time) => time % 30)).size).toBe(1);
    expect(new Set(times).size).toBe(times.length);
  });

  it('follow a cron expression in its zone, and are replaced by name', async () => {
    const queue = freshName();
    const fired: string[] = [];
    await queues.listen(queue, (data, { message }) =>
      fired.push(`${data} ${new Date(Number(message.id.split('@')[1])).toISOString().slice(11, 19)}`),
    );
    // From noon, no occurrence comes by itself while the test runs.
    await queues.client.inspector.advanceClock(DAY - ((Date.now() - DAY / 2) % DAY));
    await queues.client.schedule(queue, 'daily', { every: HOUR }, 'old');
    await queues.client.schedule(queue, 'daily', { cron: '30 9 * * *', timezone: 'Asia/Kolkata' }, 'new');
    await after(DAY, queue);
    await after(DAY, queue);
    await queues.client.unschedule(queue, 'daily');
    expect(fired).toEqual(['new 04:00:00', 'new 04:00:00']);
  });

  it.each([
    { every: 0 },
    { cron: 'often' },
    { cron: '0 0 30 2 *' },
    { cron: '* * * * *', timezone: 'Nowhere/Else' },
    {},
  ])('refuse %j', (repeat) =>
    expect(queues.client.schedule('any', 'bad', repeat as never)).rejects.toThrow(/every|cron|never|zone/i),
  );
});
