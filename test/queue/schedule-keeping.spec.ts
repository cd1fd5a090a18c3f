import { QueueRecord, QueueUnavailableError } from '#queue';
import { until } from '../support/until.js';
import { freshName, useQueues } from './support/use-queues.js';

const queues = useQueues('single');
const redis = () => queues.topology.primaryOf('any');
const schedulesOf = async (queue: string) =>
  (await queues.client.inspector.schedules()).filter((each) => each.queue === queue);
const namesOf = async (queue: string) => (await schedulesOf(queue)).map(({ name }) => name);

it('brings back the schedules that Redis has lost, but not one that another process removed', async () => {
  const queue = freshName();
  const received = await queues.collect(queue, { schedule: { every: 50, data: 'declared' } });
  await queues.client.schedule(queue, 'removed', { every: 50 }, 'removed');
  await queues.client.schedule(queue, 'set', { every: 50 }, 'set');
  await queues.connect().unschedule(queue, 'removed');
  // The schedules are checked in order, so once a lost timer of the second is back, the first has been looked at.
  const timer = (
    await queues.client.command<string>(
      'paybelt:schedule-definitions',
      'HGET',
      'paybelt:schedule-definitions',
      JSON.stringify([queue, 'set']),
    )
  ).split(' ')[0];
  await until(() => queues.client.cancel('paybelt:schedules', timer));
  await until(() => queues.client.lookup('paybelt:schedules', timer));
  await queues.wipe();
  await until(async () => (await namesOf(queue)).length === 2);
  received.length = 0;
  await until(() => received.includes('set') && received.includes('declared'));
  expect(await namesOf(queue)).toEqual(['default', 'set']);
});

it('takes a schedule at boot while Redis is down, and refuses one later', async () => {
  const [queue, server, running] = [freshName(), await redis(), queues.connect({ timeout: 100 })];
  await until(() => running.connect().then(() => true));
  await server.kill();
  try {
    await queues.connect({ timeout: 100 }).schedule(queue, 'at boot', { every: 60_000 });
    await expect(running.schedule(queue, 'later', { every: 60_000 })).rejects.toThrow(QueueUnavailableError);
  } finally {
    await server.restart();
  }
  await until(async () => String(await namesOf(queue)) === 'at boot');
});

it("keeps the count when a payload's keys come in another order", async () => {
  const queue = freshName();
  const received = await queues.collect(queue);
  await queues.client.schedule(queue, 'twice', { every: 10, limit: 2 }, { a: 1, b: { c: 2, d: 3 } });
  await until(async () => (await schedulesOf(queue))[0].nextAt === null);
  await queues.client.schedule(queue, 'twice', { limit: 2, every: 10 }, { b: { d: 3, c: 2 }, a: 1 });
  expect(await schedulesOf(queue)).toMatchObject([{ runs: 2, nextAt: null }]);
  await queues.idle(queue);
  expect(received).toHaveLength(2);
});

it("follows a listener's schedules from deploy to deploy, and leaves the others alone", async () => {
  const queue = freshName();
  const nightly = { name: 'nightly', cron: '0 3 * * *', data: new QueueRecord('report', { priority: 5 }) };
  await queues.client.schedule(queue, 'by hand', { every: 60_000 });
  await queues.collect(queue, { schedule: [nightly, { every: 3_600_000 }] });
  const [, hourly] = await schedulesOf(queue);
  expect(await namesOf(queue)).toEqual(['by hand', 'default', 'nightly']);
  await queues.collect(queue, { schedule: [{ every: 3_600_000 }, { ...nightly, cron: '0 4 * * *' }] });
  expect((await schedulesOf(queue)).slice(1)).toMatchObject([
    hourly,
    { repeat: { cron: '0 4 * * *' }, options: { priority: 5 } },
  ]);
  await queues.collect(queue);
  expect(await namesOf(queue)).toEqual(['by hand']);
});

it.each([
  [{ cron: '0 0 30 2 *' }, 'would never fire'],
  [{ evry: 5 }, 'no option "evry"'],
  [[{ every: 5 }, { every: 6 }], 'a name of its own'],
])('refuses the schedule %j at boot', (schedule, message) =>
  expect(queues.collect(freshName(), { schedule } as never)).rejects.toThrow(message),
);
