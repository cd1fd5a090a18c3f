// From HTTP to a settled charge and to a settled refund, beside the same flows on the expert BullMQ stack.
import { until } from '../support/until.js';
import { sendCharges, sendRefunds, startChargingStack } from './charge-load.js';
import { watchCpu } from './cpu-watch.js';
import type { Bench } from './harness.js';
import { type Stack, startPeerStack, tunePeer } from './payment-stacks.js';

const FLOWS = [
  { name: 'Charges', round: chargeRound },
  { name: 'Refunds', round: refundRound },
];

/** V8 is still compiling either side's code during its first 20,000 operations or so. */
const WARM_UP_ROUNDS = 3;

export default async function (bench: Bench) {
  const servers = { redis: await bench.redis(), mysql: await bench.mysql() };
  const ours = await startChargingStack(bench, servers);
  const peer = await startPeerStack(bench, servers, {}, 'charges');
  await compareFlows(bench, ours, peer, 'one a request');
}

export async function compareFlows(bench: Bench, ours: Stack, peer: Stack, setting: string, tunes = true) {
  for (const { name, round } of FLOWS) {
    const short = Math.min(2, bench.duration);
    if (tunes) await tunePeer(bench, peer, async () => (await round(peer, short / 2)).perSecond, 'charges');
    for (let count = 0; count < WARM_UP_ROUNDS; count++) {
      for (const stack of [ours, peer]) await round(stack, short);
    }
    const { paybelt, bullmq } = await bench.compare({
      paybelt: () => round(ours, bench.duration),
      bullmq: () => round(peer, bench.duration),
    });
    bench.report({
      name: `${name}, ${setting}, provider answers at once`,
      unit: 'settled/s',
      value: paybelt.perSecond,
      peer: { name: 'BullMQ', value: bullmq.perSecond },
      target: '2x',
      met: paybelt.perSecond >= 2 * bullmq.perSecond,
    });
  }
}

export async function chargeRound(stack: Stack, seconds: number, forOrders = false) {
  const { database, gateway, processor, redis, mysql } = stack;
  // The tables are not emptied between rounds, because Paybelt would take that for a restore.
  const [{ highest }] = await database.query('SELECT COALESCE(MAX(payment_id), 0) AS highest FROM payments');
  const isNew = `payment_id > ${highest}`;
  const cpuFor = watchCpu({ gateway, processor, redis, mysql });
  const { payments, startedAt } = await sendCharges(stack.url, 'succeeded', {
    connections: 64,
    seconds,
    forOrders,
  });
  const isDone = async () =>
    (await database.count('payments', `${isNew} AND status = 'succeeded'`)) >= payments;
  await until(isDone, { timeout: 120_000, interval: 250 });
  const cpu = cpuFor(payments);

  const [{ sent, last }] = await database.query(
    `SELECT SUM(entry LIKE '%charge_started%') AS sent, UNIX_TIMESTAMP(MAX(happened_at)) AS last
     FROM payment_events WHERE ${isNew}`,
  );
  if (Number(sent) !== payments) throw new Error(`${sent} charges were sent for ${payments} payments.`);
  return { perSecond: payments / (Number(last) - startedAt / 1000), ...cpu };
}

/** Refunds a cent of each payment in turn. Earlier refunds are removed, so that every round does the same work. */
export async function refundRound(stack: Stack, seconds: number) {
  const { database, gateway, processor, redis, mysql } = stack;
  await database.query(`DELETE FROM payment_operations WHERE kind = 'refund'`);
  await database.query('UPDATE payments SET amount_refunded = 0 WHERE amount_refunded > 0');
  const ids = (
    await database.query(
      `SELECT CONCAT('pay_', LOWER(HEX(id))) AS id FROM payments ORDER BY payment_id LIMIT 20000`,
    )
  ).map(({ id }) => id);
  const cpuFor = watchCpu({ gateway, processor, redis, mysql });
  const { requests, startedAt } = await sendRefunds(stack.url, ids, { connections: 64, seconds });
  const settled = `kind = 'refund' AND status = 'succeeded'`;
  await until(async () => (await database.count('payment_operations', settled)) >= requests, {
    timeout: 120_000,
    interval: 250,
  });
  const cpu = cpuFor(requests);

  const [{ cents }] = await database.query('SELECT SUM(amount_refunded) * 100 AS cents FROM payments');
  if (Number(cents) !== requests) throw new Error(`${requests} refunds of a cent came to ${cents}.`);
  const [{ last }] = await database.query(
    `SELECT UNIX_TIMESTAMP(MAX(updated_at)) AS last FROM payment_operations WHERE ${settled}`,
  );
  return { perSecond: requests / (Number(last) - startedAt / 1000), ...cpu };
}
