import type { PaymentProvider } from '#payments';
import { loadProviders } from '#providers';
import { Settings } from '#platform';
import { type ProviderTestError, startSimulator, testProvider } from '../../apps/library/src/testing.js';
import { createDatabase } from '../support/database.js';
import { useRedis } from '../support/use-servers.js';

const payment = { amount: '78.40', currency: 'USD', payment_method: 'pm_card_visa' };
const shared = useRedis();

/** The tests run at once, since they spend their time waiting for timeouts. */
async function serversFor(prefix: string) {
  const database = await createDatabase();
  const REDIS_URL = `${shared.redis.url}${shared.redis.url.includes('?') ? '&' : '?'}prefix=${prefix}`;
  return { servers: { REDIS_URL, DATABASE_URL: database.url }, close: () => database.close() };
}

async function testStripe() {
  const [simulator, { servers, close }] = await Promise.all([startSimulator(), serversFor('stripe')]);
  return testProvider({
    provider: (await loadProviders(new Settings(simulator.env))).named('stripe')!,
    payment,
    timesCharged: (id) => simulator.chargesOf(id),
    timesRefunded: (id) => simulator.refundsOf(id).length,
    servers,
  }).finally(() => Promise.all([simulator.close(), close()]));
}

/** A bank that knows no idempotency keys, behind an adapter that may get something wrong. */
async function testBank(name: string, mistakes: Partial<PaymentProvider>) {
  const debits: string[] = [];
  const provider: PaymentProvider = {
    name,
    keyLifetimeMs: 0,
    charge: async ({ id }) => (debits.push(id), { status: 'succeeded' }),
    check: async ({ id }) => ({ status: debits.includes(id) ? 'succeeded' : 'never_received' }),
    ...mistakes,
  };
  const { servers, close } = await serversFor(name);
  const timesCharged = (id: string) => debits.filter((debit) => debit === id).length;
  return testProvider({ provider, payment, timesCharged, servers })
    .catch((error: ProviderTestError) => error)
    .finally(close);
}

it('passes Stripe and an honest bank, and names what is wrong with other adapters', async () => {
  const [stripe, honest, boasting, hasty] = await Promise.all([
    testStripe(),
    testBank('honest', {}),
    testBank('boasting', { keyLifetimeMs: 86_400_000 }),
    testBank('hasty', { check: async () => ({ status: 'failed' }) }),
  ]);
  expect(stripe).toHaveLength(24);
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
}, 180_000);
