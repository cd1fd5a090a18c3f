// From HTTP to a charged and settled row, beside the same flow on the expert BullMQ stack.
import { until } from '../support/until.js';
import { sendCharges, startChargingStack } from './charge-load.js';
import { watchCpu } from './cpu-watch.js';
import type { Bench } from './harness.js';
import { type Stack, startPeerStack } from './payment-stacks.js';

export default async function (bench: Bench) {
  const servers = { redis: await bench.redis(), mysql: await bench.mysql() };
  const stacks = {
    paybelt: await startChargingStack(bench, servers),
    bullmq: await startPeerStack(bench, servers, {}, 'charges'),
  };
  for (const stack of Object.values(stacks)) await runRound(stack, Math.min(3, bench.duration));

  const { paybelt, bullmq } = await bench.compare({
    paybelt: () => runRound(stacks.paybelt, bench.duration),
    bullmq: () => runRound(stacks.bullmq, bench.duration),
  });
  bench.report({
    name: 'Charges, one a request, provider answers at once',
    unit: 'settled/s',
    value: paybelt.perSecond,
    peer: { name: 'BullMQ', value: bullmq.perSecond },
    target: '2x',
    met: paybelt.perSecond >= 2 * bullmq.perSecond,
  });
}

async function runRound(stack: Stack, seconds: number) {
  const { database, gateway, processor, redis, mysql } = stack;
  for (const table of ['payments', 'payment_events']) await database.query(`TRUNCATE ${table}`);
  const cpuFor = watchCpu({ gateway, processor, redis, mysql });
  const { payments, startedAt } = await sendCharges(stack.url, 'succeeded', { connections: 64, seconds });
  const isDone = async () => (await database.count('payments', `status = 'succeeded'`)) >= payments;
  await until(isDone, { timeout: 120_000, interval: 250 });
  const cpu = cpuFor(payments);

  const [{ sent, last }] = await database.query(
    `SELECT SUM(entry LIKE '%charge_started%') AS sent, UNIX_TIMESTAMP(MAX(happened_at)) AS last FROM payment_events`,
  );
  if (Number(sent) !== payments) throw new Error(`${sent} charges were sent for ${payments} payments.`);
  return { perSecond: payments / (Number(last) - startedAt / 1000), ...cpu };
}
