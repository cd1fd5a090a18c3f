// `Prefer: wait`: how soon a checkout has its answer, and what many waiting requests cost the gateway.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, request } from 'node:http';
import { QueueInspector } from '#queue';
import { PAYMENTS_QUEUE, QUEUE_LAYOUT } from '#topology';
import { API_KEY } from '../support/keys.js';
import { aCharge } from '../support/payments.js';
import { peakMemoryMb } from '../support/processes.js';
import { until } from '../support/until.js';
import { startChargingStack } from './charge-load.js';
import type { Bench } from './harness.js';

const CHECKOUTS = 200;
const WAITERS = 5000;
const SETTLE_MS = 1000;

export default async function (bench: Bench) {
  const servers = { redis: await bench.redis(), mysql: await bench.mysql() };
  const { url, gateway } = await startChargingStack(bench, servers);
  const agent = new Agent({ keepAlive: true });
  bench.defer(() => agent.destroy());

  const { checkout: p50 } = await bench.compare({
    async checkout() {
      const times: number[] = [];
      while (times.length < CHECKOUTS) times.push(await checkOut(url, agent));
      return times.sort((a, b) => a - b)[CHECKOUTS / 2];
    },
  });
  const name = 'Checkouts with Prefer: wait, one after another, p50';
  bench.report({ name, unit: 'ms', value: p50, target: 'under 25', met: p50 < 25 });

  const inspector = new QueueInspector({ url: servers.redis.url, ...QUEUE_LAYOUT });
  bench.defer(() => inspector.close());
  await inspector.pause(PAYMENTS_QUEUE);
  const answers = Promise.all(Array.from({ length: WAITERS }, () => checkOut(url, agent)));
  const allWaiting = until(async () => (await inspector.stats(PAYMENTS_QUEUE)).waiting === WAITERS, {
    timeout: 25_000,
  });
  await Promise.race([answers, allWaiting]);
  await sleep(SETTLE_MS);
  const resident =
    Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${gateway.pid}/status`, 'utf8'))![1]) / 1024;
  bench.report({
    name: 'Memory of the gateway while 5,000 requests wait',
    unit: 'MB',
    value: resident,
    target: 'under 200',
    met: resident < 200,
  });
  const resumedAt = performance.now();
  await inspector.resume(PAYMENTS_QUEUE);
  await answers;
  bench.report({
    name: 'Charging and answering 5,000 waiting requests',
    unit: 'ms',
    value: performance.now() - resumedAt,
  });
  const value = peakMemoryMb(gateway.pid);
  bench.report({
    name: 'Peak memory of the gateway when 5,000 arrive and are answered at once',
    unit: 'MB',
    value,
    target: 'under 200',
    met: value < 200,
  });
}

/** Resolves to the time that it took, and fails unless the answer is the succeeded payment. */
async function checkOut(url: string, agent: Agent): Promise<number> {
  const headers = {
    authorization: `Bearer ${API_KEY}`,
    'content-type': 'application/json',
    'idempotency-key': randomUUID(),
    prefer: 'wait=30',
  };
  const startedAt = performance.now();
  const text = await new Promise<string>((resolve, reject) => {
    request(`${url}/payments`, { method: 'POST', agent, headers }, (answer) =>
      resolve(answer.toArray().then(String)),
    )
      .on('error', reject)
      .end(JSON.stringify(aCharge('succeeded', { provider: 'instant' })));
  });
  if (JSON.parse(text).status !== 'succeeded') throw new Error(`A checkout got ${text}`);
  return performance.now() - startedAt;
}
