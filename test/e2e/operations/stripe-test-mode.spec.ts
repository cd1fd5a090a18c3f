import { useApps } from '../../support/apps.js';
import { useServers } from '../../support/use-servers.js';
import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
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

it(`lives a payment's whole life at ${key ? "Stripe's test mode" : 'the simulator'}`, async () => {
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
