import { randomInt, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { CommandError, EXIT, print } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { GatewayClient, type GatewayOptions } from './gateway-client.js';

export interface DemoOptions extends GatewayOptions {
  count: number;
  rate: number;
  force?: boolean;
}

const FIRST_NAMES = ['Ana', 'Chidi', 'Elif', 'Hana', 'Jonas', 'Luis', 'Mei', 'Noor', 'Priya', 'Søren', 'Zoë'];
const LAST_NAMES = ['Demo', 'Example', 'Sample', 'Specimen', 'Test'];
const MODES = ['CASH', 'CHEQUE', 'PAYPAL', 'TRANSFER'];
const CURRENCIES = ['USD', 'EUR', 'GBP'];
const CARDS = [
  ...Array<string>(12).fill('pm_card_visa'),
  'pm_card_chargeDeclined',
  'pm_timeout_after_charge',
  'pm_processing',
];
const REQUESTS_A_SECOND = 10;
const LARGEST_BATCH = 1000;

export async function demo(options: DemoOptions): Promise<void> {
  const { count, rate, force } = options;
  const gateway = new GatewayClient(options);
  // A gateway is open only on the private servers of `up`, where the provider is the simulator.
  const sandbox = (await gateway.call('GET', '/admin/queues')).status === 200;
  if (!sandbox && !force) {
    const risk = 'may hold real payments, and made-up ones would stay among them for ever';
    throw new CommandError(`The gateway at ${gateway.url} ${risk}. Add --force to go on.`, EXIT.usage);
  }

  const batchSize = Math.min(LARGEST_BATCH, Math.ceil(rate / REQUESTS_A_SECOND));
  const startedAt = Date.now();
  let accepted = 0;
  const sendAll = async (): Promise<void> => {
    while (accepted < count) {
      await sleep(Math.max(0, startedAt + (accepted / rate) * 1000 - Date.now()));
      const payments = Array.from({ length: Math.min(batchSize, count - accepted) }, () =>
        madeUpPayment(sandbox),
      );
      await gateway.post('/payments/batch', { payments }, { headers: { 'idempotency-key': randomUUID() } });
      accepted += payments.length;
    }
  };
  await withProgress(
    () => `Sent ${accepted.toLocaleString('en-US')} of ${count.toLocaleString('en-US')}`,
    sendAll,
  );
  const seconds = (Date.now() - startedAt) / 1000;
  print(options, { accepted, seconds }, () => [
    `${accepted.toLocaleString('en-US')} payments were accepted in ${seconds.toFixed(1)} s. See them at ${gateway.url}/console`,
  ]);
}

function madeUpPayment(mayCharge: boolean): object {
  const pick = (choices: string[]): string => choices[randomInt(choices.length)];
  const card = { payment_mode: 'CARD', provider: 'stripe', payment_method: pick(CARDS) };
  return {
    first_name: pick(FIRST_NAMES),
    last_name: pick(LAST_NAMES),
    payment_mode: pick(MODES),
    payment_ref_no: `DEMO-${randomInt(100_000, 1_000_000)}`,
    amount: `${randomInt(1, 500)}.${randomInt(10)}${randomInt(10)}`,
    currency: pick(CURRENCIES),
    metadata: { demo: 'true' },
    ...(mayCharge && randomInt(5) === 0 && card),
  };
}
