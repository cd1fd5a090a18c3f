// Intake into a table of 5,000,000 rows, beside the expert BullMQ stack on the same table. Filling it takes minutes:
// with LARGE_TABLE_DIR set, the database is kept in that folder for the next run.
import { openDatabase } from '../support/database.js';
import type { Bench } from './harness.js';
import { migrate, runRound, startPaybeltStack, startPeerStack, tunePeer } from './payment-stacks.js';
import { fillYear } from './year-of-payments.js';

export default async function (bench: Bench) {
  const servers = { redis: await bench.redis(), mysql: await bench.mysql(process.env.LARGE_TABLE_DIR) };
  const env = await migrate({ REDIS_URL: servers.redis.url, DATABASE_URL: servers.mysql.url });
  await fillYear(openDatabase(env.DATABASE_URL));
  const [ours, peer] = await Promise.all([
    startPaybeltStack(bench, servers, env),
    startPeerStack(bench, servers, env),
  ]);

  const load = { connections: 64, seconds: bench.duration };
  await tunePeer(
    bench,
    peer,
    async () => (await runRound(peer, { ...load, seconds: 2 }, true)).storedPerSecond,
  );
  for (const stack of [ours, peer]) await runRound(stack, load, true);
  const { paybelt, bullmq, batches } = await bench.compare({
    paybelt: () => runRound(ours, load, true),
    bullmq: () => runRound(peer, load, true),
    batches: () => runRound(ours, { ...load, batch: 100 }, true),
  });
  for (const [route, { storedPerSecond }] of Object.entries({ '': paybelt, '/batch': batches })) {
    bench.report({
      name: `POST /payments${route} into 5,000,000 rows`,
      unit: 'stored/s',
      value: storedPerSecond,
      peer: { name: 'BullMQ, singly', value: bullmq.storedPerSecond },
    });
  }
}
