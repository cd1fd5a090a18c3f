// What `order_ref` costs a charge, and how soon a hosted checkout's URL comes back.
import { randomUUID } from 'node:crypto';
import { startSimulator } from '../../apps/cli/src/simulator/simulator.js';
import { API_KEY } from '../support/keys.js';
import { aCharge } from '../support/payments.js';
import { startChargingStack } from './charge-load.js';
import { chargeRound } from './charges.bench.js';
import type { Bench } from './harness.js';

const CHECKOUTS = 200;

export default async function (bench: Bench) {
  const simulator = await startSimulator();
  bench.defer(() => simulator.close());
  const servers = { redis: await bench.redis(), mysql: await bench.mysql() };
  const stack = await startChargingStack(bench, servers, simulator.env);

  for (const forOrders of [false, true]) await chargeRound(stack, 2, forOrders);
  const { plain, ordered } = await bench.compare({
    plain: () => chargeRound(stack, bench.duration),
    ordered: () => chargeRound(stack, bench.duration, true),
  });
  const cost = 100 * (1 - ordered.perSecond / plain.perSecond);
  bench.report({
    name: 'What order_ref costs a charge',
    unit: '%',
    value: cost,
    target: 'under 10',
    met: cost < 10,
  });

  const times: number[] = [];
  while (times.length < CHECKOUTS) times.push(await openCheckout(stack.url));
  const p50 = times.sort((a, b) => a - b)[CHECKOUTS / 2];
  bench.report({
    name: "A hosted checkout's URL, p50",
    unit: 'ms',
    value: p50,
    target: 'under 25',
    met: p50 < 25,
  });
}

async function openCheckout(url: string): Promise<number> {
  const fields = { payment_method: null, checkout: 'hosted', return_url: 'https://shop.example/back' };
  const headers = {
    authorization: `Bearer ${API_KEY}`,
    'content-type': 'application/json',
    'idempotency-key': randomUUID(),
    prefer: 'wait=30',
  };
  const startedAt = performance.now();
  const answer = await fetch(`${url}/payments`, {
    method: 'POST',
    headers,
    body: JSON.stringify(aCharge('', fields)),
  });
  const text = await answer.text();
  if (!JSON.parse(text).next_action?.redirect_url) throw new Error(`A checkout got ${text}`);
  return performance.now() - startedAt;
}
