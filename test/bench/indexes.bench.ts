// What the search index and the totals for any zone cost the main benchmark, beside a Paybelt that keeps neither.
// The cost is smaller than the differences between rounds, so it takes many, such as --duration 3 --rounds 9.
import { watchCpu } from './cpu-watch.js';
import type { Bench } from './harness.js';
import { checkStoredOnce, type PaymentLoad, sendPayments, untilStored } from './payment-load.js';
import { type Stack, startPaybeltStack } from './payment-stacks.js';
import { untilIndexed } from './until-indexed.js';

const WITHOUT_INDEXES = `--import=${new URL('without-indexes.js', import.meta.url).href}`;
const LOADS = { 'POST /payments': undefined, 'POST /payments/batch': 100 };

export default async function (bench: Bench) {
  const mysql = await bench.mysql();
  const [indexed, bare] = await Promise.all(
    [{}, { NODE_OPTIONS: WITHOUT_INDEXES }].map(async (settings) =>
      startPaybeltStack(bench, { redis: await bench.redis(), mysql }, settings),
    ),
  );
  for (const [name, batch] of Object.entries(LOADS)) {
    console.log(name);
    const load = { connections: 64, seconds: bench.duration, batch };
    const contenders = { with: () => round(indexed, load, true), without: () => round(bare, load, false) };
    for (const warmUp of Object.values(contenders)) await warmUp();
    const figures = await bench.compare(contenders);
    bench.report({
      name,
      unit: 'stored/s',
      value: figures.with.storedPerSecond,
      peer: { name: 'without indexes', value: figures.without.storedPerSecond },
      target: '0.95x',
      met: figures.with.storedPerSecond >= 0.95 * figures.without.storedPerSecond,
    });
    bench.report({
      name: `${name}: CPU time of all servers and apps, until the index is complete`,
      unit: 'µs',
      value: figures.with['all µs'],
      peer: { name: 'without indexes', value: figures.without['all µs'] },
    });
  }
}

/** The rate ends with the last row, as in the main benchmark. The sum of the CPU times includes what the indexer put off. */
async function round(stack: Stack, load: PaymentLoad, hasIndexes: boolean) {
  const { database, gateway, processor, redis, mysql } = stack;
  const indexTables = [
    'payment_search_segments',
    'payment_search_buckets',
    'payment_totals_by_period',
    'payment_movement_sums',
  ];
  for (const table of ['payments', ...indexTables]) await database.query(`TRUNCATE ${table}`);
  const cpu = watchCpu({ gateway, processor, redis, mysql });
  const { payments, startedAt } = await sendPayments(stack.url, load);
  const storedAt = await untilStored(database, payments);
  const spent = cpu(payments);
  if (hasIndexes) await untilIndexed(database);
  const all = Object.values(cpu(payments)).reduce((sum, each) => sum + each);
  await checkStoredOnce(database, payments);
  if ((await database.count('payment_totals_by_period', 'span = 900')) > 0 !== hasIndexes) {
    throw new Error('The totals are not as this side of the comparison should have them.');
  }
  return { storedPerSecond: payments / ((storedAt - startedAt) / 1000), ...spent, 'all µs': all };
}
