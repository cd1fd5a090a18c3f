// A steady mix of payments, charges, refunds and webhooks for all of `--duration`, to show whether memory grows.
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { residentMemoryMb } from '../support/processes.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { until } from '../support/until.js';
import { sendCharges, sendRefunds, startChargingStack } from './charge-load.js';
import { type Bench, formatNumber } from './harness.js';
import { reportMemory } from './memory.js';
import { sendPayments } from './payment-load.js';
import { addEndpoint, type Stack } from './payment-stacks.js';
import { eventOf, script, SECRET, signatures } from './webhook-load.js';
import { startSink } from './webhook-sink.js';
import { wrk } from './wrk.js';

const PER_SECOND = { payments: 200, charges: 50, refunds: 10, webhooks: 50 };
/** Signatures are made anew for each stretch, since they are good for five minutes. */
const STRETCH_SECONDS = 60;
const CONNECTIONS = 8;

type Counts = typeof PER_SECOND;

export default async function (bench: Bench) {
  const sink = await startSink();
  bench.defer(() => sink.close());
  let delivered = 0;
  sink.onDelivery = () => delivered++;
  const stack = await startChargingStack(
    bench,
    { redis: await bench.redis(), mysql: await bench.mysql() },
    {
      WEBHOOK_SOURCE_STRIPE: `stripe:${SECRET}`,
      SECRETS_KEY: randomBytes(32).toString('hex'),
      OUTBOUND_ALLOW_CIDRS: '127.0.0.1/32',
    },
  );
  await addEndpoint(stack, {
    url: `${sink.url}/0`,
    event_types: ['payment.recorded'],
    webhook_topics: ['stripe.#'],
  });

  const first = await sendCharges(stack.url, 'succeeded', { connections: 1, seconds: 1, limit: 1 });
  const sent: Counts = { payments: 0, charges: first.payments, refunds: 0, webhooks: 0 };
  const samples: { gateway: number; processor: number }[] = [];
  for (let left = bench.duration; left > 0; left -= STRETCH_SECONDS) {
    const stretch = await sendStretch(stack, Math.min(left, STRETCH_SECONDS));
    for (const kind of Object.keys(sent) as (keyof Counts)[]) sent[kind] += stretch[kind];
    const [gateway, processor] = [stack.gateway, stack.processor].map(({ pid }) => residentMemoryMb(pid));
    samples.push({ gateway, processor });
    console.log(`  gateway ${formatNumber(gateway)} MB, processor ${formatNumber(processor)} MB`);
  }

  const { database } = stack;
  const isAllDone = async () =>
    (await database.count('payments', `status = 'recorded'`)) === sent.payments &&
    (await database.count('payments', `status = 'succeeded'`)) === sent.charges &&
    (await database.count('payment_operations', `kind = 'refund' AND status = 'succeeded'`)) ===
      sent.refunds &&
    delivered === sent.payments + sent.webhooks;
  await until(isAllDone, { timeout: 120_000, interval: 1000, what: `exactly ${JSON.stringify(sent)}` });

  for (const app of ['gateway', 'processor'] as const) {
    bench.report({ name: `The ${app} after the first minute`, unit: 'MB', value: samples[0][app] });
    bench.report({ name: `The ${app} at the end`, unit: 'MB', value: samples.at(-1)![app] });
  }
  reportMemory(bench, 'in the soak', stack);
}

async function sendStretch({ url, database }: Stack, seconds: number): Promise<Counts> {
  const paced = (rate: number) => ({ connections: CONNECTIONS, seconds, rate, limit: rate * seconds });
  const charged = await until(async () => {
    const rows = await database.query(
      `SELECT CONCAT('pay_', LOWER(HEX(id))) AS id FROM payments WHERE status = 'succeeded'
       ORDER BY payment_id DESC LIMIT 1000`,
    );
    return rows.length > 0 && rows.map(({ id }) => id);
  });
  const [folder, event] = [makeTempFolder('signatures'), eventOf(2000)];
  const file = join(folder, 'signatures');
  writeFileSync(file, signatures(PER_SECOND.webhooks * seconds, event));
  const [payments, charges, refunds, webhooks] = await Promise.all([
    sendPayments(url, paced(PER_SECOND.payments)),
    sendCharges(url, 'succeeded', paced(PER_SECOND.charges)),
    sendRefunds(url, charged, paced(PER_SECOND.refunds)),
    wrk({ url, script: script(file, event), ...paced(PER_SECOND.webhooks) }),
  ]).finally(() => removeFolder(folder));
  return {
    payments: payments.requests,
    charges: charges.requests,
    refunds: refunds.requests,
    webhooks: webhooks.requests,
  };
}
