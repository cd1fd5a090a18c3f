import { setTimeout as sleep } from 'node:timers/promises';
import { type QueueContext, QueueRecord, QueueUnavailableError } from '#queue';
import { until } from '../support/until.js';
import { ascending, FAILURE_DETECTION_MS, freshName, range, useQueues } from './support/use-queues.js';

/** Emits under ids, retrying as a careful producer would, until told to stop. */
function keepEmitting(queues: ReturnType<typeof useQueues>, queue: string, shards?: Record<string, number>) {
  const client = queues.connect({ shards });
  const load = { count: 0, stop: false };
  const done = (async () => {
    for (; !load.stop; load.count += 20) {
      const records = range(20)
        .map((i) => load.count + i)
        .map((n) => new QueueRecord(n, { id: `id${n}`, orderKey: `k${n % 10}` }));
      await until(() => client.enqueueAll(queue, records), { timeout: 40_000 });
      await sleep(5);
    }
  })();
  return {
    async more() {
      const from = load.count;
      await until(() => load.count > from + 200, { timeout: 40_000 });
    },
    async stop() {
      load.stop = true;
      await done;
      return load.count;
    },
  };
}

function expectAllInOrder(received: number[], count: number) {
  const firstDeliveries = [...new Set(received)];
  expect(ascending(firstDeliveries)).toEqual(range(count));
  for (const key of range(10)) {
    const ofKey = firstDeliveries.filter((n) => n % 10 === key);
    expect(ofKey).toEqual(ascending(ofKey));
  }
}

describe.each(['sentinel', 'cluster'] as const)('on %s', (name) => {
  const queues = useQueues(name, { replicas: name === 'sentinel' ? 2 : 1 });
  afterEach(() => queues.topology.untilHealthy());

  function detectFailuresAfter(milliseconds: number) {
    const { sentinels, servers } = queues.topology;
    const setting =
      name === 'sentinel' ? 'SENTINEL SET main down-after-milliseconds' : 'CONFIG SET cluster-node-timeout';
    const judges = (name === 'sentinel' ? sentinels : servers).filter(({ running }) => running);
    return Promise.all(judges.map((judge) => judge.command(...setting.split(' '), milliseconds)));
  }

  it('an emit fails, for a duplicate too, while a connected replica does not have it', async () => {
    const [queue, client] = [freshName(), queues.connect({ timeout: 400 })];
    await until(() => client.enqueue(queue, 0));
    const [replica] = await queues.topology.replicasOf(await queues.topology.primaryOf(queue));
    replica.freeze();
    const record = new QueueRecord(1, { id: 'a' });
    try {
      await expect(client.enqueue(queue, record)).rejects.toThrow(QueueUnavailableError);
      await expect(client.enqueue(queue, record)).rejects.toThrow(QueueUnavailableError);
      const own = `{${queue}}:own`;
      await expect(client.durableCommand(own, 'SET', own, 1)).rejects.toThrow(QueueUnavailableError);
    } finally {
      replica.thaw();
    }
    expect(await until(() => client.enqueue(queue, record))).toMatchObject({ duplicate: true });
  });

  it('says that an idle server is not consuming while Redis confirms nothing', async () => {
    const queue = freshName();
    const { server } = await queues.listen(queue, () => undefined, {}, { timeout: 400, lease: 600 });
    await until(() => server.isConsuming());
    const [replica] = await queues.topology.replicasOf(await queues.topology.primaryOf(queue));
    replica.freeze();
    try {
      await until(() => !server.isConsuming());
    } finally {
      replica.thaw();
    }
    await until(() => server.isConsuming());
  });

  it('runs no message that a failover could still forget', async () => {
    const [queue, client] = [freshName(), queues.connect({ timeout: 400 })];
    const received = await queues.collect<number>(queue);
    await until(() => client.enqueue(queue, new QueueRecord(0, { id: 'first' })));
    await queues.idle(queue);
    const [replica] = await queues.topology.replicasOf(await queues.topology.primaryOf(queue));
    replica.freeze();
    try {
      await expect(client.enqueue(queue, 1)).rejects.toThrow(QueueUnavailableError);
      expect(received).toEqual([0]);
    } finally {
      replica.thaw();
    }
    await until(() => received.includes(1));
  });

  if (name === 'sentinel') {
    it.each([{}, { dedupeWindow: 0 }])(
      'with confirmByListener, an emit waits for a listener with %j only while a replica is missing',
      async (options) => {
        const queue = freshName();
        const client = queues.connect({ confirmByListener: [queue], timeout: 1500 });
        await until(() => client.enqueue(queue, 'replicated'));
        const [replica] = await queues.topology.replicasOf(await queues.topology.primaryOf(queue));
        await replica.kill();
        try {
          const failure = () => client.enqueue(queue, 'unheard').then(() => '', String);
          expect(await failure()).toContain('QueueUnavailableError');
          await until(async () => /no listener finished/.test(await failure()));
          await expect(client.ping()).rejects.toThrow('no listener finished');
          expect((await client.inspector.servers()).map(({ missingReplicas }) => missingReplicas)).toContain(
            1,
          );
          const finished: unknown[] = [];
          await queues.listen(queue, (data) => sleep(50).then(() => finished.push(data)), options);
          await until(() => client.enqueueAll(queue, ['first', 'second']));
          expect(finished).toEqual(expect.arrayContaining(['first', 'second']));
          await client.ping();
        } finally {
          await replica.restart();
        }
      },
    );

    it('runs a plain push once when a replica that has it, and not its claim, is promoted', async () => {
      const [queue, { topology, client }] = [freshName(), queues];
      const primary = await topology.primaryOf(queue);
      const [absent] = await topology.replicasOf(primary);
      await client.command(queue, 'RPUSH', queue, 'equal', 'equal');
      await until(async () => (await absent.command('LLEN', queue)) === '2');
      await absent.kill();
      await until(async () => (await client.inspector.servers())[0].missingReplicas === 1);

      const seen: string[][] = [];
      const note = (text: string, { message }: QueueContext) => seen.push([text, message.id]);
      const { app } = await queues.listen(queue, note);
      await queues.idle(queue);
      await client.command(queue, 'RPUSH', queue, 'pushed during the absence');
      await queues.idle(queue);
      await app.close();

      // The replica comes back, cannot catch up, and serves as a primary with the list that it had.
      await primary.command('ACL', 'SETUSER', 'default', '-psync', '-sync');
      try {
        await absent.restart();
        await absent.command('ACL', 'SETUSER', 'default', '-slaveof');
        await absent.command('REPLICAOF', 'NO', 'ONE');
        const promoted = await queues.listen(queue, note, {}, { url: absent.url });
        await until(async () => (await absent.command('HGET', `{${queue}}:meta`, 'completed')) === '2');
        await promoted.app.close();
      } finally {
        for (const server of [primary, absent]) await server.command('ACL', 'SETUSER', 'default', '+@all');
      }
      expect(seen.map(([text]) => text)).toEqual(['pushed during the absence', 'equal', 'equal']);
      expect(new Set(seen.map(([, id]) => id)).size).toBe(3);

      // On the primary that held them back, they run as soon as no replica is missing.
      await topology.untilHealthy();
      const received = await queues.collect(queue);
      await client.inspector.advanceClock(10_000);
      await queues.idle(queue, true);
      expect(received).toEqual(['equal', 'equal']);
    });

    it.each(['at once', 'in two steps'])(
      'an emit fails when a replica and most Sentinels go out of reach %s, as in a partition',
      async (how) => {
        const [queue, client] = [freshName(), queues.connect({ timeout: 1500 })];
        await until(() => client.enqueue(queue, 0));
        const primary = await queues.topology.primaryOf(queue);
        const [replica] = await queues.topology.replicasOf(primary);
        const farSide = queues.topology.sentinels.slice(1);
        const loseReplica = async () => {
          await replica.kill();
          await until(async () =>
            (await primary.command('INFO', 'replication')).includes('connected_slaves:1'),
          );
        };
        if (how === 'in two steps') {
          await loseReplica();
          await until(() => client.enqueue(queue, 'without the replica'));
          expect(await client.inspector.servers()).toMatchObject([{ replicas: 1 }]);
        }
        for (const sentinel of farSide) sentinel.freeze();
        try {
          if (how === 'at once') await loseReplica();
          await expect(client.enqueue(queue, 1)).rejects.toThrow(QueueUnavailableError);
          await expect(client.enqueue(queue, 2)).rejects.toThrow(QueueUnavailableError);
        } finally {
          for (const sentinel of farSide) sentinel.thaw();
        }
        await until(() => client.enqueue(queue, 3));
        await replica.restart();
      },
    );
  }

  if (name === 'cluster') {
    it('a new primary takes over shards under load with nothing lost or doubled', async () => {
      const queue = freshName('moving');
      const shards = { [queue]: 4 };
      const received = await queues.collect<number>(queue, {}, { shards });
      const primary = await queues.topology.addPrimary();
      const load = keepEmitting(queues, queue, shards);
      await load.more();
      for (const key of (await queues.keysLike(`${queue}*meta`)).slice(1)) {
        await queues.topology.moveSlotOf(key, primary);
        await load.more();
      }
      const count = await load.stop();
      await queues.idle(queue);
      expect(await primary.command('KEYS', `*${queue}*`)).not.toBe('');
      expect(received).toHaveLength(count);
      expectAllInOrder(received, count);
    });
  }

  it('a failover while the old primary still answers loses nothing', async () => {
    const queue = freshName();
    const load = keepEmitting(queues, queue);
    await load.more();
    const primary = await queues.topology.primaryOf(queue);
    const [replica] = await queues.topology.replicasOf(primary);
    await until(() =>
      name === 'sentinel'
        ? queues.topology.sentinels[0].command('SENTINEL', 'FAILOVER', 'main')
        : replica.command('CLUSTER', 'FAILOVER'),
    );
    await until(async () => (await primary.command('ROLE')).startsWith('slave'), {
      timeout: 30_000,
      interval: 100,
    });
    await load.more();
    const count = await load.stop();
    const received = await queues.collect<number>(queue);
    await queues.idle(queue);
    expectAllInOrder(received, count);
  });

  it('a failover under load loses nothing and keeps the order', async () => {
    const queue = freshName();
    const received = await queues.collect<number>(queue);
    const load = keepEmitting(queues, queue);
    await load.more();
    const primary = await queues.topology.primaryOf(queue);
    await primary.kill();
    await detectFailuresAfter(1000);
    await until(() => queues.topology.primaryOf(queue), { timeout: 30_000, interval: 100 }).finally(() =>
      detectFailuresAfter(FAILURE_DETECTION_MS[name]),
    );
    // With one replica for each primary, intake waits for the old primary to come back as a replica.
    if (name === 'sentinel') await load.more();
    await primary.restart();
    await load.more();
    const count = await load.stop();
    await queues.idle(queue);
    expectAllInOrder(received, count);
  });
});
