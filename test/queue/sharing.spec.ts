// Several applications and deployments on one Redis.
import { QueueRecord, RedisRefusedError } from '#queue';
import { until } from '../support/until.js';
import { controllerOf, freshName, useQueues } from './support/use-queues.js';

const queues = useQueues();

describe('an owned queue', () => {
  it.each([undefined, 'shop'])('refuses the listener of the application %s at boot', async (application) => {
    const queue = freshName();
    await queues.collect(queue, {}, { application: 'billing' });
    await queues.collect(queue, {}, { application: 'billing' });
    const refusal = await queues.collect(queue, {}, { application }).catch((error) => error);
    expect([refusal, refusal.message]).toEqual([
      expect.any(RedisRefusedError),
      expect.stringContaining('application "billing"'),
    ]);
  });

  it('is claimed by a producer too, which stops a stranger that came first, until it is released', async () => {
    const queue = freshName();
    const taken: unknown[] = [];
    const { server } = await queues.listen(queue, (data) => taken.push(data));
    await queues.client.enqueue(queue, 'before');
    await queues.idle(queue);
    await queues.connect({ application: 'billing', ownedQueues: [queue] }).enqueue(queue, 'owned');
    await until(() => !server.isConsuming());
    expect([taken, await queues.stats(queue)]).toMatchObject([['before'], { waiting: 1, owner: 'billing' }]);
    await queues.client.inspector.releaseOwner(queue);
    await until(() => taken.length === 2 && server.isConsuming());
  });

  it('gets its owner back after a wipe', async () => {
    const queue = freshName();
    await queues.collect(queue, {}, { application: 'billing' });
    await queues.idle(queue);
    await queues.wipe();
    await until(async () => (await queues.stats(queue)).owner === 'billing');
  });
});

it("lists all of a server's queues again after a wipe, though a producer has registered the first anew", async () => {
  const names = [freshName('a'), freshName('b')];
  await queues.boot({ controllers: names.map((name) => controllerOf(name, jest.fn())) });
  await queues.client.command('paybelt:queues', 'HDEL', 'paybelt:queues', names[1]);
  await until(async () => String(await queues.client.inspector.queues()) === String(names));
});

it('keeps the lists, keys and channels of two prefixes apart', async () => {
  const [queue, other, exchange] = [freshName(), freshName(), freshName()];
  const urlOf = (prefix: string) =>
    `${queues.topology.url}${queues.topology.url.includes('?') ? '&' : '?'}prefix=${prefix}`;
  const [blue, green] = await Promise.all(
    ['blue', 'green'].map(async (name) => {
      const options = { url: urlOf(name), application: name, shards: { [queue]: 2 } };
      await queues.collect(other, { exchange, private: true }, options);
      return {
        received: await queues.collect(queue, { exchange }, options),
        client: queues.connect(options),
      };
    }),
  );
  await blue.client.enqueue(queue, new QueueRecord('enqueued', { id: 'a', delay: 1 }));
  await blue.client.broadcast(exchange, '', 'broadcast');
  await blue.client.schedule(queue, 'report', { every: 1e9 });
  await queues.client.command(`blue:${queue}`, 'RPUSH', `blue:${queue}`, 'pushed');
  await green.client.enqueue(queue, new QueueRecord('green', { id: 'a' }));
  await until(() => blue.received.length === 3 && green.received.length === 1);
  expect([blue.received.sort(), green.received]).toEqual([['broadcast', 'enqueued', 'pushed'], ['green']]);
  expect((await blue.client.inspector.stats(queue)).consumers).toHaveLength(1);
  expect([await green.client.inspector.schedules(), await queues.client.inspector.queues()]).toEqual([
    [],
    [],
  ]);
  expect((await queues.keysLike('')).filter((key) => !/(blue|green):/.test(key))).toEqual([]);
});

it('rebuilds on one replica at first and after each wipe, and repeats a rebuild that failed', async () => {
  const queue = freshName();
  const rebuild = jest.fn().mockRejectedValueOnce(new Error('not now')).mockResolvedValue(undefined);
  for (const client of [queues.connect(), queues.connect()]) client.whenWiped(queue, 'test', rebuild);
  const marker = `{${queue}}:rebuilt:test`;
  const untilRebuilt = () =>
    until(async () => (await queues.client.command<string>(marker, 'GET', marker))?.startsWith('done'));
  await untilRebuilt();
  expect(rebuild).toHaveBeenCalledTimes(2);
  await queues.wipe();
  await untilRebuilt();
  expect(rebuild).toHaveBeenCalledTimes(3);
});
