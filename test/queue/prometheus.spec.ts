import { QueueRecord } from '#queue';
import { until } from '../support/until.js';
import { freshName, range, useQueues } from './support/use-queues.js';

const queues = useQueues();

async function metric(name: string, queue: string) {
  const start = `paybelt_queue_${name}{queue=${JSON.stringify(queue)}} `;
  const lines = (await queues.client.inspector.prometheus()).split('\n');
  return Number(lines.find((line) => line.startsWith(start))?.slice(start.length));
}

it('counts messages of any priority, group or order key into the backlog, unless the queue is paused', async () => {
  const queue = freshName('with "quotes" and \\');
  const options = [{}, { priority: 3 }, { group: 'a' }, { orderKey: 'k' }, { delay: 3_600_000 }];
  await queues.client.enqueueAll(
    queue,
    range(50).map((n) => new QueueRecord(n, options[n % 5])),
  );
  const names = ['backlog', 'delayed', 'enqueued_total'];
  expect(await Promise.all(names.map((name) => metric(name, queue)))).toEqual([40, 10, 50]);
  await queues.client.inspector.pause(queue);
  expect([await metric('backlog', queue), await metric('waiting', queue)]).toEqual([0, 40]);
});

it('counts a due schedule while no listener runs, until one has fired it', async () => {
  const queue = freshName();
  await queues.client.schedule(queue, 'far', { every: 3_600_000 });
  expect(await metric('backlog', queue)).toBe(0);
  await queues.client.schedule(queue, 'soon', { every: 100, limit: 1 });
  await until(async () => (await metric('backlog', queue)) === 1);
  const received = await queues.collect(queue);
  await until(async () => received.length === 1 && (await metric('backlog', queue)) === 0);
});

it('declares each metric once, before its samples', async () => {
  await Promise.all([freshName(), freshName()].map((queue) => queues.client.enqueue(queue, 1)));
  expect(await queues.client.inspector.prometheus()).toMatch(
    /^(?:# HELP (\w+) .+\n# TYPE \1 (?:gauge|counter)\n(?:\1\{queue=".+"\} [\d.]+\n){2,})+$/,
  );
});
