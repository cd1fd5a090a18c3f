import { appendFileSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Stripe from 'stripe';
import { PAYPAL_SCRIPTS } from './paypal/scripts.js';
import { SCRIPTS } from './stripe/scripts.js';
import { type Simulator, startSimulator } from './simulator.js';

const INTENT = {
  amount: 100,
  currency: 'usd',
  payment_method: 'pm_card_visa',
  automatic_payment_methods: { enabled: true, allow_redirects: 'never' },
  metadata: { paybelt_id: 'pay_1' },
} as const;

const folder = mkdtempSync(join(tmpdir(), 'paybelt-simulator-'));
const stateFile = join(folder, 'state');
let simulator: Simulator;

async function start() {
  simulator = await startSimulator({ stateFile });
  const { hostname: host, port } = new URL(simulator.url);
  return new Stripe(simulator.secretKey, { protocol: 'http', host, port, maxNetworkRetries: 0 })
    .paymentIntents;
}

afterEach(() => simulator?.close());
afterAll(() => rmSync(folder, { recursive: true }));

it('replays the answer to a key, a 500 too, and refuses the key with other parameters', async () => {
  const intents = await start();
  const failing = { ...INTENT, payment_method: 'pm_server_error', metadata: {} };
  const { id } = await intents.create(failing, { idempotencyKey: 'a' });
  expect((await intents.create(failing, { idempotencyKey: 'a' })).id).toBe(id);
  await expect(intents.create(INTENT, { idempotencyKey: 'a' })).rejects.toThrow(
    Stripe.errors.StripeIdempotencyError,
  );

  for (let tries = 0; tries < 2; tries++) {
    await expect(intents.confirm(id, {}, { idempotencyKey: 'b' })).rejects.toMatchObject({ statusCode: 500 });
  }
  expect((await intents.confirm(id, {}, { idempotencyKey: 'c' })).status).toBe('succeeded');
});

it('counts each paid intent as a charge, pays none twice, and remembers over a crash', async () => {
  let intents = await start();
  const ids = [(await intents.create(INTENT)).id, (await intents.create(INTENT)).id];
  await intents.confirm(ids[0]);
  await simulator.close();
  appendFileSync(stateFile, '\n{"id":"pi_cut sho');

  intents = await start();
  await expect(intents.confirm(ids[0])).rejects.toMatchObject({ code: 'payment_intent_unexpected_state' });
  await intents.confirm(ids[1]);
  expect(simulator.chargesOf('pay_1')).toBe(2);
});

it('has each script in the manual', () => {
  const documented = readFileSync('docs/providers.md', 'utf8').match(/(?<=`)p[mp]_\w+(?=`)/g);
  expect(new Set(documented)).toEqual(new Set([...SCRIPTS.keys(), ...PAYPAL_SCRIPTS.keys()]));
});
