// What the shop asks for in a storm.
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import type { PayPalSimulator } from '../../apps/cli/src/simulator/paypal-simulator.js';
import { API_KEY } from './keys.js';
import { aCharge } from './payments.js';
import { until } from './until.js';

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
  {
    weight: 25,
    arbitrary: fc.constantFrom(
      'pm_then_lost_request',
      'pm_then_lost_answer',
      'pm_then_error_before',
      'pm_then_error_after',
    ),
  },
  { weight: 25, arbitrary: fc.constant('pm_card_visa') },
);

const REFUND = ['refunds', { amount: '30.00' }] as const;

/** What is asked of a payment of 78.40 while it is still on its way. The third refund is always one too many. */
const LIVES = fc.constantFrom<readonly (readonly [action: string, body: object])[]>(
  [],
  [REFUND],
  [REFUND, REFUND, REFUND],
  [['capture', {}]],
  [['capture', { amount: '50.00' }], REFUND, REFUND],
  [['cancel', { reason: 'storm' }]],
);

/** `declined` is no script: that payer's first approval is declined. */
const PAYPAL_SCRIPTS = fc.constantFrom(
  ...[
    'pp_lost_order',
    'pp_lost_request',
    'pp_lost_answer',
    'pp_error_before',
    'pp_error_after',
    'pp_conflict',
  ],
  ...['pp_rate_limited', 'pp_pending', 'pp_pending_refund', 'declined', 'plain', 'plain'],
);

/** `giveUp` cancels at once, in a race with the payer's approval and the completion. */
const PLANS = fc.oneof(
  { weight: 5, arbitrary: fc.record({ provider: fc.constant('stripe'), method: METHODS, requests: LIVES }) },
  {
    weight: 4,
    arbitrary: fc.record({ provider: fc.constant('paypal'), method: PAYPAL_SCRIPTS, requests: LIVES }),
  },
  {
    weight: 1,
    arbitrary: fc.record({
      provider: fc.constant('paypal'),
      method: PAYPAL_SCRIPTS,
      requests: fc.constant([['giveUp', {}]] as const),
    }),
  },
);
type Plan = typeof PLANS extends fc.Arbitrary<infer Value> ? Value : never;

export function samplePlans(size: number, seed: number): Plan[] {
  return fc.sample(PLANS, { seed, numRuns: size, unbiased: true });
}

async function post(url: string, key: string, body: object) {
  const headers = {
    authorization: `Bearer ${API_KEY}`,
    'content-type': 'application/json',
    'idempotency-key': key,
  };
  const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify(body) });
  return { status: response.status, body: (await response.json()) as any };
}

export async function sendWave(url: string, plans: Plan[], key: string): Promise<string[]> {
  const payments = plans.map(({ provider, method, requests }) => {
    const order = {
      provider,
      payment_method: undefined,
      checkout: 'hosted',
      return_url: 'https://shop.example/back',
      payment_ref_no: method,
    };
    const isManual = requests.some(([action]) => action === 'capture' || action === 'cancel');
    return aCharge(method, { ...(provider === 'paypal' && order), ...(isManual && { capture: 'manual' }) });
  });
  const { status, body } = await post(`${url}/payments/batch`, key, { payments });
  if (status !== 202) throw new Error(JSON.stringify(body));
  return body.payments.map(({ id }: { id: string }) => id);
}

async function untilAnswered(url: string, id: string) {
  const headers = { authorization: `Bearer ${API_KEY}`, prefer: 'wait=30' };
  await until(
    async () => {
      const { status } = (await (await fetch(`${url}/payments/${id}`, { headers })).json()) as any;
      return ['authorized', 'succeeded', 'failed'].includes(status);
    },
    { timeout: 120_000, interval: 200 },
  );
}

/** A request may be refused because of what has become of its payment, such as a decline, and for no other reason. */
export async function sendRequests(
  url: string,
  id: string,
  { provider, requests }: Plan,
  paypal: PayPalSimulator,
) {
  for (const [place, [name, body]] of requests.entries()) {
    const action = name === 'giveUp' ? 'cancel' : name;
    if (provider === 'paypal' && place === 0) {
      const isReady = () =>
        paypal.ordersOf(id).some(({ status }) => name === 'giveUp' || status === 'COMPLETED');
      await until(isReady, { timeout: 120_000, interval: 200 });
    }
    if (name === 'cancel' || (provider === 'paypal' && place === 0 && name !== 'giveUp'))
      await untilAnswered(url, id);
    const send = () => post(`${url}/payments/${id}/${action}`, `${place}`, body);
    let answer = await send();
    for (let tries = 0; answer.status === 503 && tries < 50; tries++) answer = await sleep(200).then(send);
    if (![202, 409, 422].includes(answer.status)) throw new Error(JSON.stringify(answer));
  }
}
