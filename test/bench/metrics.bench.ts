// What the metrics cost the main job: the same stack with METRICS_PORT, scraped in each round, and without.
// A few percent show only over many rounds: try --duration 3 --rounds 9.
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
  // The machine drifts by more than is looked for, so each round is set against its neighbour.
  const order = [withMetrics, without];
  const { pair } = await bench.compare({
    async pair() {
      const rates = new Map<unknown, number>();
      for (const round of order.reverse()) rates.set(round, (await round()).storedPerSecond);
      const [on, off] = [rates.get(withMetrics)!, rates.get(without)!];
      return { on, off, cost: 100 * (1 - on / off) };
    },
  });
  const name = 'Cost of metrics to POST /payments';
  bench.report({ name, unit: '%', value: pair.cost, target: 'at most 3', met: pair.cost <= 3 });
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
