import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { PaymentProvider } from '#payments';
import { type Environment, Settings } from '#platform';
import { loadProviders } from '#providers';
import {
  type ProviderTest,
  type ProviderTestError,
  startPayPalSimulator,
  startSimulator,
  testProvider,
} from '../../apps/library/src/testing.js';
import { createDatabase } from '../support/database.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { useRedis } from '../support/use-servers.js';
import { BANK_ADAPTER, startBank } from './providers/manual-bank.js';
import { SECRET, visit } from './providers/simulated.js';

const payment = { amount: '78.40', currency: 'USD', payment_method: 'pm_card_visa' };
const checkout = { amount: '78.40', currency: 'USD', checkout: 'hosted' } as const;
const shared = useRedis();

/** Several kits run at once, since they spend their time waiting for timeouts. Resolves to the results or the error. */
async function runKit(prefix: string, test: ProviderTest) {
  const database = await createDatabase();
  const REDIS_URL = `${shared.redis.url}${shared.redis.url.includes('?') ? '&' : '?'}prefix=${prefix}`;
  return testProvider({ ...test, servers: { REDIS_URL, DATABASE_URL: database.url } })
    .catch((error: ProviderTestError) => error)
    .finally(() => database.close());
}

const load = async (env: Environment) => (await loadProviders(new Settings(env))).all[0];

async function testSimulated(name: 'stripe' | 'paypal', fields: ProviderTest['payment']) {
  const simulator = await (name === 'stripe' ? startSimulator() : startPayPalSimulator());
  return runKit(`${name}${'checkout' in fields ? '-checkout' : ''}`, {
    provider: await load(simulator.env),
    payment: fields,
    timesCharged: (id) => simulator.chargesOf(id),
    timesRefunded: (id) => simulator.refundsOf(id).length,
    ...('checkout' in fields && {
      actAsPayer: (waiting) => visit(waiting, '?pay'),
      webhooks: {
        source: `${name === 'stripe' ? 'stripe' : 'standard'}:${SECRET}`,
        sendTo: (url) => simulator.sendEventsTo({ url, secret: SECRET }),
      },
    }),
  }).finally(() => simulator.close());
}

async function testManualsBank() {
  const [bank, folder] = [await startBank(), makeTempFolder('bank')];
  // Jest loads only CommonJS.
  const file = join(folder, 'bank.cjs');
  writeFileSync(file, BANK_ADAPTER.replace('export default', 'module.exports ='));
  const provider = await load({ PROVIDER_MODULES: file, BANK_URL: bank.url, BANK_TOKEN: 'the-token' });
  return runKit('bank', { provider, payment, timesCharged: (id) => Number(bank.debits.has(id)) }).finally(
    () => {
      bank.close();
      return removeFolder(folder);
    },
  );
}

/** A bank that knows no idempotency keys, behind an adapter that may get something wrong. */
function testBank(name: string, mistakes: Partial<PaymentProvider>) {
  const debits: string[] = [];
  const provider: PaymentProvider = {
    name,
    keyLifetimeMs: 0,
    charge: async ({ id }) => (debits.push(id), { status: 'succeeded' }),
    check: async ({ id }) => ({ status: debits.includes(id) ? 'succeeded' : 'never_received' }),
    ...mistakes,
  };
  return runKit(name, {
    provider,
    payment,
    timesCharged: (id) => debits.filter((debit) => debit === id).length,
  });
}

/** A wallet whose adapter has no `complete`, and captures an approved order when it is asked about it. */
function testEagerWallet() {
  const orders = new Map<string, 'requires_action' | 'approved' | 'succeeded'>();
  const provider: PaymentProvider = {
    name: 'eager',
    keyLifetimeMs: 86_400_000,
    charge: async ({ id }) => ({ status: orders.get(id) ?? orders.set(id, 'requires_action').get(id)! }),
    async check({ id }) {
      if (orders.get(id) === 'approved') orders.set(id, 'succeeded');
      return { status: orders.get(id) ?? 'never_received' };
    },
  };
  return runKit('eager', {
    provider,
    payment,
    timesCharged: (id) => Number(orders.get(id) === 'succeeded'),
    actAsPayer: ({ id }) => orders.set(id, 'approved'),
  });
}

it("passes Stripe, its checkout, PayPal and the manual's bank", async () => {
  const results = await Promise.all([
    testSimulated('stripe', payment),
    testSimulated('stripe', checkout),
    testSimulated('paypal', checkout),
    testManualsBank(),
  ]);
  expect(results.map((each) => (Array.isArray(each) ? each.length : String(each)))).toEqual([24, 28, 34, 6]);
}, 300_000);

it('passes an honest bank without keys, and names what is wrong with other adapters', async () => {
  const [honest, boasting, hasty, eager] = await Promise.all([
    testBank('honest', {}),
    testBank('boasting', { keyLifetimeMs: 86_400_000 }),
    testBank('hasty', { check: async () => ({ status: 'failed' }) }),
    testEagerWallet(),
  ]);
  expect(String(eager)).toContain('A charge with a payer who never returns: a check moved money');
  expect(honest).toMatchObject(
    [1, 0, 1, 1, 0, 1].map((times) => ({ times, status: times ? 'succeeded' : 'pending' })),
  );
  expect(String(boasting)).toContain(
    'A charge with a late request: its status is succeeded, and money moved 2 times',
  );
  expect(String(hasty)).toContain('A charge with a lost answer: its status is failed, and money moved once');
  expect(String(hasty)).toContain(
    'A charge with a crash after the request: its status is failed, and money moved once',
  );
}, 300_000);
