// What the metrics cost the main job: the same stack with METRICS_PORT, scraped in each round, and without.
// A few percent show only over many rounds: try --duration 2 --rounds 15.
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../apps/cli/src/servers/free-port.js';
import { API_KEY } from '../support/keys.js';
import { spawnPaybelt } from '../support/paybelt-process.js';
import type { Bench } from './harness.js';
import { migratedDatabase, runRound, type Servers } from './payment-stacks.js';

export default async function (bench: Bench) {
  const mysql = await bench.mysql();
  // Each has a Redis of its own, or one stack's processor would store the other's payments.
  const withMetrics = await startRounds(bench, { redis: await bench.redis(), mysql }, true);
  const without = await startRounds(bench, { redis: await bench.redis(), mysql }, false);
  await withMetrics();
  await without();
  const { on, off } = await bench.compare({ on: withMetrics, off: without });
  bench.report({
    name: 'POST /payments with metrics',
    unit: 'stored/s',
    value: on.storedPerSecond,
    peer: { name: 'without', value: off.storedPerSecond },
    target: '0.97x',
    met: on.storedPerSecond >= 0.97 * off.storedPerSecond,
  });
}

/** Starts both apps, and gives a function that runs one round on them. */
async function startRounds(bench: Bench, servers: Servers, hasMetrics: boolean) {
  const { database, env } = await migratedDatabase(servers);
  const PORT = String(await freePort());
  const metricsPorts = hasMetrics ? [String(await freePort()), String(await freePort())] : [];
  const [gateway, processor] = ['gateway', 'processor'].map((name, index) =>
    spawnPaybelt([name], { ...env, PORT, API_KEYS: API_KEY, METRICS_PORT: metricsPorts[index] }),
  );
  bench.defer(() => Promise.all([gateway.kill(), processor.kill()]));
  await Promise.all([gateway, processor].map((app) => app.untilOutput(/Listening/)));
  const stack = { ...servers, url: `http://127.0.0.1:${PORT}`, database, gateway, processor };

  async function scrapeMidway(port: string) {
    await sleep(bench.duration * 500);
    await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  }

  return async () => {
    const round = runRound(stack, { connections: 64, seconds: bench.duration });
    await Promise.all([round, ...metricsPorts.map(scrapeMidway)]);
    return round;
  };
}
