import { setTimeout as sleep } from 'node:timers/promises';
import { QueueInspector } from '#queue';
import { chargesQueue, OPERATION_REQUESTS_QUEUE, PAYMENTS_QUEUE } from '#topology';
import { startPayPalSimulator } from '../../apps/cli/src/simulator/paypal-simulator.js';
import { startSimulator } from '../../apps/cli/src/simulator/simulator.js';
import type { TestDatabase } from './database.js';
import { type PaybeltProcess, runPaybelt, startGateway, startProcessor } from './paybelt-process.js';
import { playPayers } from './paypal-payers.js';
import { compareBooks, LEFT_OPEN } from './storm-books.js';
import { samplePlans, sendRequests, sendWave } from './storm-clients.js';
import { until } from './until.js';

const LEASE_MS = 1000;
const PAYMENTS_PER_FAULT = 500;

interface Servers {
  env: Record<string, string>;
  database: TestDatabase;
}

/**
 * Charges, captures, cancels and refunds payments at Stripe and PayPal in waves, and many of the calls time out. In
 * each wave one of two processors is killed, or frozen past its lease, while it is at work. Then each row is compared
 * with what the simulators did.
 */
export async function runChargeStorm(
  { env: serversEnv, database }: Servers,
  { size, seed, onWave }: { size: number; seed: number; onWave?: (sent: number) => void },
) {
  const simulator = await startSimulator({ laterMs: 500 });
  const paypal = await startPayPalSimulator({ laterMs: 500 });
  playPayers(paypal);
  const inspector = new QueueInspector({ url: serversEnv.REDIS_URL });
  const settings = {
    PROVIDER_TIMEOUT_MS: '1000',
    STATUS_CHECK_DELAY_MS: '100',
    QUEUE_LEASE_MS: String(LEASE_MS),
  };
  const env = { ...serversEnv, ...simulator.env, ...paypal.env, ...settings };
  const started: PaybeltProcess[] = [];
  const track = async <App extends PaybeltProcess>(starting: Promise<App>) => {
    const app = await starting;
    started.push(app);
    return app;
  };

  try {
    const { code, stderr } = await runPaybelt(['migrate'], env);
    if (code !== 0) throw new Error(stderr);
    const [gateway, ...processors] = await Promise.all([
      track(startGateway(env)),
      track(startProcessor(env)),
      track(startProcessor(env)),
    ]);
    const plans = samplePlans(size, seed);
    const waveSize = Math.min(PAYMENTS_PER_FAULT, Math.ceil(size / 2));
    const faults = { kills: 0, freezes: 0 };
    const followUps: Promise<unknown>[] = [];
    for (let sent = 0, wave = 0; sent < size; sent += waveSize, wave++) {
      const ids = await sendWave(gateway.url, plans.slice(sent, sent + waveSize), `storm-${wave}`);
      followUps.push(
        Promise.all(ids.map((id, place) => sendRequests(gateway.url, id, plans[sent + place], paypal))),
      );
      const hasBegun = (id: string) => simulator.intentsOf(id).length + paypal.ordersOf(id).length > 0;
      await until(() => ids.filter(hasBegun).length >= ids.length / 3, {
        interval: 2,
        timeout: 60_000,
      });
      const victim = (wave >> 1) % 2;
      if (wave % 2 === 0) {
        processors[victim].freeze();
        await sleep(2.5 * LEASE_MS);
        processors[victim].thaw();
        faults.freezes++;
      } else {
        await processors[victim].kill();
        processors[victim] = await track(startProcessor(env));
        faults.kills++;
      }
      onWave?.(Math.min(size, sent + waveSize));
    }
    await Promise.all(followUps);
    const queues = [PAYMENTS_QUEUE, OPERATION_REQUESTS_QUEUE, chargesQueue('stripe'), chargesQueue('paypal')];
    for (const queue of queues.slice(0, 2))
      await inspector.untilIdle(queue, { includeDelayed: true, timeout: 120_000 });
    const isSettled = async () =>
      (await database.count('payments', `status IN ('pending', 'requires_action', 'authorized')`)) === 0 &&
      (await database.count('payment_operations', LEFT_OPEN)) === 0;
    // What never settles shows in the comparison.
    await until(isSettled, { timeout: 120_000, interval: 200 }).catch(() => {});
    await inspector.untilIdle(queues, { timeout: 120_000 });

    const stats = await Promise.all(queues.map((queue) => inspector.stats(queue)));
    const { counts, wrongs } = await compareBooks(database, simulator, paypal);
    return {
      counts: {
        ...faults,
        withTimeouts: plans.filter(({ method }) => /timeout|lost/.test(method)).length,
        ...counts,
      },
      wrongs: {
        lostOrDoubled: Math.abs(counts.payments - size),
        deadLetters: stats.reduce((sum, { dead }) => sum + dead, 0),
        ...wrongs,
      },
    };
  } finally {
    await Promise.all([
      ...started.map((app) => app.kill()),
      inspector.close(),
      simulator.close(),
      paypal.close(),
    ]);
  }
}
