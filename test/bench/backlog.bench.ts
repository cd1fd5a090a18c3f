// A million payments are accepted while no processor runs, and then stored by one.
import { startGateway, startProcessor } from '../support/paybelt-process.js';
import type { Bench } from './harness.js';
import { reportMemory } from './memory.js';
import { checkStoredOnce, sendPayments, untilStored } from './payment-load.js';
import { migratedDatabase } from './payment-stacks.js';

const WAITING = 1_000_000;
const BATCH = 100;

export default async function (bench: Bench) {
  const redis = await bench.redis();
  const { database, env } = await migratedDatabase({ redis, mysql: await bench.mysql() });
  const gateway = await startGateway(env);
  bench.defer(() => gateway.kill());
  const { payments } = await sendPayments(gateway.url, {
    connections: 16,
    seconds: 600,
    batch: BATCH,
    limit: WAITING / BATCH,
  });
  if (payments !== WAITING) throw new Error(`Only ${payments} payments were accepted in time.`);
  const redisBytes = Number((await redis.command('INFO', 'memory')).match(/used_memory:(\d+)/)![1]);

  const startedAt = Date.now();
  const processor = await startProcessor(env);
  bench.defer(() => processor.kill());
  const seconds = ((await untilStored(database, WAITING)) - startedAt) / 1000;
  await checkStoredOnce(database, WAITING);

  reportMemory(bench, '1,000,000 waiting', { gateway, processor });
  bench.report({ name: 'Redis memory for a waiting payment', unit: 'bytes', value: redisBytes / WAITING });
  bench.report({
    name: "Draining the backlog, with the processor's start",
    unit: 'stored/s',
    value: WAITING / seconds,
  });
}
