import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { QueueInspector } from '#queue';
import { chargesQueue, PAYMENTS_QUEUE } from '#topology';
import { type Simulator, startSimulator } from '../../apps/cli/src/simulator/simulator.js';
import type { TestDatabase } from './database.js';
import { API_KEY } from './keys.js';
import { type PaybeltProcess, runPaybelt, startGateway, startProcessor } from './paybelt-process.js';
import { aCharge, WRONG_TOTALS } from './payments.js';
import { until } from './until.js';

const LEASE_MS = 1000;
const PAYMENTS_PER_FAULT = 500;

const METHODS = fc.oneof(
  {
    weight: 30,
    arbitrary: fc.constantFrom(
      'pm_timeout_after_create',
      'pm_timeout_before_charge',
      'pm_timeout_after_charge',
      'pm_timeout_after_decline',
    ),
  },
  {
    weight: 20,
    arbitrary: fc.constantFrom(
      'pm_card_chargeDeclined',
      'pm_processing',
      'pm_conflict',
      'pm_rate_limited',
      'pm_server_error',
      'pm_server_error_after_charge',
    ),
  },
  { weight: 50, arbitrary: fc.constant('pm_card_visa') },
);

interface Servers {
  env: Record<string, string>;
  database: TestDatabase;
}

/**
 * Charges payments, 30% of which time out, in waves. In each wave one of two processors is killed, or frozen
 * past its lease, while it is charging. Then each row is compared with what the simulator did.
 */
export async function runChargeStorm(
  { env: serversEnv, database }: Servers,
  { size, seed, onWave }: { size: number; seed: number; onWave?: (sent: number) => void },
) {
  const simulator = await startSimulator({ laterMs: 500 });
  const inspector = new QueueInspector({ url: serversEnv.REDIS_URL });
  const settings = {
    PROVIDER_TIMEOUT_MS: '1000',
    STATUS_CHECK_DELAY_MS: '100',
    QUEUE_LEASE_MS: String(LEASE_MS),
  };
  const env = { ...serversEnv, ...simulator.env, ...settings };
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
    const methods = fc.sample(METHODS, { seed, numRuns: size, unbiased: true });
    const waveSize = Math.min(PAYMENTS_PER_FAULT, Math.ceil(size / 2));
    const faults = { kills: 0, freezes: 0 };
    for (let sent = 0, wave = 0; sent < size; sent += waveSize, wave++) {
      const ids = await sendWave(gateway.url, methods.slice(sent, sent + waveSize), `storm-${wave}`);
      await until(() => ids.filter((id) => simulator.intentsOf(id).length > 0).length >= ids.length / 3, {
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
    const queues = [PAYMENTS_QUEUE, chargesQueue('stripe')];
    for (const queue of queues) await inspector.untilIdle(queue, { includeDelayed: true, timeout: 120_000 });
    const stats = await Promise.all(queues.map((queue) => inspector.stats(queue)));
    return {
      ...faults,
      timeouts: methods.filter((method) => method.includes('timeout')).length,
      deadLetters: stats[0].dead + stats[1].dead,
      ...(await compare(database, simulator)),
    };
  } finally {
    await Promise.all([...started.map((app) => app.kill()), inspector.close(), simulator.close()]);
  }
}

async function sendWave(url: string, methods: string[], key: string) {
  const response = await fetch(`${url}/payments/batch`, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${API_KEY}`,
      'content-type': 'application/json',
      'idempotency-key': key,
    },
    body: JSON.stringify({ payments: methods.map((method) => aCharge(method)) }),
  });
  if (response.status !== 202) throw new Error(await response.text());
  return ((await response.json()) as { payments: { id: string }[] }).payments.map(({ id }) => id);
}

async function compare(database: TestDatabase, simulator: Simulator) {
  const rows = await database.query(`SELECT CONCAT('pay_', LOWER(HEX(id))) AS id, status FROM payments`);
  const agreeing: Record<string, string> = { succeeded: 'succeeded', failed: 'requires_payment_method' };
  return {
    payments: rows.length,
    charges: rows.reduce((sum, { id }) => sum + simulator.chargesOf(id), 0),
    chargedTwice: rows.filter(({ id }) => simulator.chargesOf(id) > 1).length,
    disagreeing: rows.filter(
      ({ id, status }) => !agreeing[status] || agreeing[status] !== simulator.statusOf(id),
    ).length,
    wrongTotals: (await database.query(WRONG_TOTALS)).length,
  };
}
