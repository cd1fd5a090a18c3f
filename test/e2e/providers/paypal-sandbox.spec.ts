import {
  type PayPalSimulator,
  startPayPalSimulator,
} from '../../../apps/cli/src/simulator/paypal-simulator.js';
import { useApps } from '../../support/apps.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { lifeThrough } from '../operations/life.js';
import { RETURN_URL, visit } from './simulated.js';

// With PAYPAL_SANDBOX=CLIENT_ID:SECRET, this talks to PayPal's sandbox. Without it, the same steps run against the simulator.
const credentials = process.env.PAYPAL_SANDBOX;
const place = credentials ? "PayPal's sandbox" : 'the simulator';
const PAYER_PATIENCE_MS = 300_000;

let simulator: PayPalSimulator | undefined;
beforeAll(async () => {
  if (!credentials) simulator = await startPayPalSimulator();
});
afterAll(() => simulator?.close());

const apps = useApps(useServers(), {
  env: () =>
    simulator?.env ?? { PAYBELT_PROVIDER_PAYPAL: `paypal:${credentials}`, PROVIDER_URL_PAYPAL: 'sandbox' },
});
const { post, get, paid, refund } = lifeThrough(() => apps.gateway);

async function order(fields: object = {}) {
  const checkout = {
    provider: 'paypal',
    payment_method: undefined,
    checkout: 'hosted',
    return_url: RETURN_URL,
  };
  return get(`/payments/${await paid('', { ...checkout, ...fields }, 'requires_action')}`);
}

/** No call approves an order, so in the sandbox a person has to, as a sandbox buyer. */
async function approved(fields: object, status: string): Promise<string> {
  const payment = await order(fields);
  if (simulator) await visit(payment, '?pay');
  else process.stderr.write(`\nApprove this as a sandbox buyer: ${payment.next_action.redirect_url}\n`);
  const isDone = async () => (await post(`/payments/${payment.id}/refresh`)).body.status === status;
  await until(isDone, { timeout: PAYER_PATIENCE_MS, interval: 3000 });
  return payment.id;
}

it(`opens and cancels orders at ${place}`, async () => {
  for (const fields of [
    {},
    { checkout: 'embedded' },
    { currency: 'HUF', amount: 1500, provider_options: { brand_name: 'Shop' } },
  ]) {
    const { id } = await order(fields);
    expect((await post(`/payments/${id}/refresh`, { details: { token: 'none' } })).body).toMatchObject({
      status: 'requires_action',
      livemode: false,
    });
    expect((await post(`/payments/${id}/cancel`)).body.status).toBe('canceled');
  }
}, 120_000);

it(
  `captures, voids and refunds at ${place}`,
  async () => {
    expect((await refund(await approved({}, 'succeeded'), { amount: 20 })).body.status).toBe('succeeded');
    const kept = await approved({ capture: 'manual' }, 'authorized');
    expect((await post(`/payments/${kept}/capture`, { amount: 50 })).body.amount_captured).toBe('50.0000');
    expect((await refund(kept)).body).toMatchObject({ status: 'succeeded', amount: '50.0000' });
    const dropped = await approved({ capture: 'manual' }, 'authorized');
    expect((await post(`/payments/${dropped}/cancel`)).body.status).toBe('canceled');
  },
  4 * PAYER_PATIENCE_MS,
);
