// The TypeORM outbox on MariaDB: the time from a commit to the listener, and the rate at which a backlog is relayed.
import { setTimeout as sleep } from 'node:timers/promises';
import { DataSource } from 'typeorm';
import { RedisQueueClient, RedisQueueServer } from '#queue';
import { Outbox, OutboxMessage } from '#queue/typeorm';
import { createDatabase } from '../support/database.js';
import type { Bench } from './harness.js';

const BACKLOG = 100_000;
const COMMITS = 300;
const ORDER = { order: 1001, email: 'ann@example.com', total: '78.40' };

export default async function (bench: Bench) {
  const [{ url }, mysql] = [await bench.redis(), await bench.mysql()];
  const database = await createDatabase(mysql.url);
  const source = new DataSource({
    type: 'mysql',
    url: database.url,
    entities: [OutboxMessage],
    synchronize: true,
  });
  const client = new RedisQueueClient({ url });
  await source.initialize();
  bench.defer(() => Promise.all([source.destroy(), client.close()]));

  let arrived = (): void => undefined;
  const server = new RedisQueueServer({ url });
  server.addHandler('live', async () => arrived(), true, {});
  await new Promise<void>((resolve, reject) => server.listen((error) => (error ? reject(error) : resolve())));
  bench.defer(() => server.close());

  async function latency() {
    const outbox = new Outbox(source, client);
    outbox.onApplicationBootstrap();
    const times: number[] = [];
    while (times.length < COMMITS) {
      const arrival = new Promise<number>((resolve) => (arrived = () => resolve(performance.now())));
      await source.transaction((manager) => outbox.enqueue(manager, 'live', ORDER));
      const committedAt = performance.now();
      times.push((await arrival) - committedAt);
      await sleep(5);
    }
    await outbox.beforeApplicationShutdown();
    times.sort((a, b) => a - b);
    return { p50: times[COMMITS >> 1], p99: times[Math.floor(COMMITS * 0.99)] };
  }

  async function relayRate() {
    const outbox = new Outbox(source, client);
    await source.transaction((manager) => outbox.enqueueAll(manager, 'backlog', Array(BACKLOG).fill(ORDER)));
    const startedAt = performance.now();
    outbox.onApplicationBootstrap();
    while (await source.getRepository(OutboxMessage).exists()) await sleep(50);
    const seconds = (performance.now() - startedAt) / 1000;
    await outbox.beforeApplicationShutdown();
    const relayed = await client.inspector.purge('backlog');
    if (relayed !== BACKLOG) throw new Error(`${relayed} of ${BACKLOG} messages were relayed`);
    return BACKLOG / seconds;
  }

  const { p50, p99 } = (await bench.compare({ latency })).latency;
  const { relay } = await bench.compare({ relay: relayRate });
  bench.report({
    name: 'Outbox, commit to listener, p50',
    unit: 'ms',
    value: p50,
    target: 'under 10',
    met: p50 < 10,
  });
  bench.report({ name: 'Outbox, commit to listener, p99', unit: 'ms', value: p99 });
  bench.report({
    name: 'Outbox, relaying a backlog',
    unit: 'rows/s',
    value: relay,
    target: '20,000 or more',
    met: relay >= 20_000,
  });
}
