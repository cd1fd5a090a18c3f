import Stripe from 'stripe';
import { useApps } from '../../support/apps.js';
import { useServers } from '../../support/use-servers.js';
import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
import { loadProviders } from '#providers';
import { Settings } from '#platform';
import { until } from '../../support/until.js';
import { all, CALL, lastHour } from '../providers/requests.js';
import { lifeThrough } from './life.js';

// With STRIPE_TEST_KEY, this talks to Stripe's test mode. Without it, the same steps run against the simulator.
const key = process.env.STRIPE_TEST_KEY;
if (key && !/^[sr]k_test_/.test(key)) throw new Error('STRIPE_TEST_KEY must be a test key.');

let simulator: Simulator | undefined;
beforeAll(async () => {
  if (!key) simulator = await startSimulator();
});
afterAll(() => simulator?.close());

const apps = useApps(useServers(), { env: () => simulator?.env ?? { STRIPE_SECRET_KEY: key } });
const { post, get, paid, refund, entries } = lifeThrough(() => apps.gateway);

const place = key ? "Stripe's test mode" : 'the simulator';

it(`lives a payment's whole life at ${place}`, async () => {
  const id = await paid('pm_card_visa', { capture: 'manual', metadata: { order: '7' } }, 'authorized');
  expect((await post(`/payments/${id}/capture`, { amount: 50 })).body.amount_captured).toBe('50.0000');
  expect((await refund(id, { amount: 20, reason: 'Returned' })).body.status).toBe('succeeded');
  expect((await refund(id)).body).toMatchObject({ status: 'succeeded', amount: '30.0000' });
  expect((await get(`/payments/${id}`)).amount_refunded).toBe('50.0000');

  const reserved = await paid('pm_card_visa', { capture: 'manual' }, 'authorized');
  expect((await post(`/payments/${reserved}/cancel`)).body.status).toBe('canceled');

  const declined = await paid('pm_card_chargeDeclined', {}, 'failed');
  expect((await entries(declined, 'provider_call'))[0].request_id).toMatch(/^req_/);
  expect((await post(`/admin/payments/${declined}/recheck`)).body.answer.outcome).toBe('failed');

  const present = { return_url: 'https://shop.example/back' };
  const secure = await paid('pm_card_threeDSecure2Required', present, 'requires_action');
  expect((await get(`/payments/${secure}`)).next_action).toEqual({
    client_secret: expect.stringContaining('_secret_'),
    redirect_url: expect.stringMatching(/^http/),
  });
  expect((await post(`/payments/${secure}/cancel`)).body.status).toBe('canceled');
}, 120_000);

it(`opens and closes each kind of checkout at ${place}`, async () => {
  for (const [checkout, field] of [
    ['hosted', 'redirect_url'],
    ['embedded', 'client_secret'],
  ]) {
    const fields = { payment_method: undefined, checkout, return_url: 'https://shop.example/back' };
    const options = { save_payment_method: true, provider_options: { locale: 'de', description: 'Shoes' } };
    const id = await paid('', { ...fields, ...options }, 'requires_action');
    expect((await post(`/payments/${id}/refresh`)).body.next_action[field]).toMatch(/cs_/);
    expect((await post(`/payments/${id}/cancel`)).body.status).toBe('canceled');
  }
}, 120_000);

it(`saves a card from a ConfirmationToken, and charges it later, at ${place}`, async () => {
  const helper = key && new Stripe(key).testHelpers.confirmationTokens;
  const token = helper ? (await helper.create({ payment_method: 'pm_card_visa' })).id : 'ctoken_1';
  const { saved_payment_method } = await get(`/payments/${await paid(token, { save_payment_method: true })}`);
  expect(saved_payment_method).toMatch(/^cus_\w+\/pm_\w+$/);
  await paid(saved_payment_method);
}, 120_000);

it(`lists a charge's disputes and its fee, and names the account, at ${place}`, async () => {
  const [stripe] = (await loadProviders(new Settings(apps.env))).all;
  expect(await stripe.account!(CALL)).toMatch(/^acct_/);
  const { provider_id } = await get(`/payments/${await paid('pm_card_createMultipleDisputes')}`);
  const isAbout = (record: object) => 'chargeProviderId' in record && record.chargeProviderId === provider_id;
  const patience = { timeout: 90_000, interval: 2000 };
  await until(async () => (await all(stripe.list!(lastHour(), CALL))).filter(isAbout).length === 2, patience);
  await until(async () => (await all(stripe.listFees!(lastHour(), CALL))).some(isAbout), patience);
}, 240_000);
