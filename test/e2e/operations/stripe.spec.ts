import { randomUUID } from 'node:crypto';
import Stripe from 'stripe';
import { RedisQueueClient } from '#queue';
import { chargesQueue, providerEventsQueue, WEBHOOKS_QUEUE, PAYMENTS_QUEUE } from '#topology';
import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
import { useApps } from '../../support/apps.js';
import {
  acceptPayment,
  aCharge,
  postBatch,
  postPayment,
  timelineOf,
  untilStatus,
  WRONG_TOTALS,
} from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { restoreAsUnsent } from './life.js';

const STRIPE_EVENTS_QUEUE = providerEventsQueue('stripe');
const SECRET = 'whsec_of_the_tests';

let simulator: Simulator;
beforeAll(async () => {
  simulator = await startSimulator({ laterMs: 500 });
});

const servers = useServers();
const apps = useApps(servers, {
  env: () => ({
    ...simulator.env,
    PROVIDER_TIMEOUT_MS: '3000',
    STATUS_CHECK_DELAY_MS: '100',
    WEBHOOK_SOURCE_STRIPE: `stripe:${SECRET}`,
    WEBHOOK_SOURCE_OPEN: 'none',
  }),
});

afterAll(() => simulator.close());
afterEach(async () => expect(await servers.database.query(WRONG_TOTALS)).toEqual([]));

const queue = () => apps.gateway.get(RedisQueueClient);
const charge = (method: string, fields?: Record<string, unknown>) =>
  acceptPayment(apps.gateway, aCharge(method, fields));
const reaches = (id: string, status: string) => untilStatus(apps.gateway, id, status);
const entries = async (id: string, type: string) =>
  (await timelineOf(apps.gateway, id)).filter((entry) => entry.type === type);

describe('the gateway', () => {
  it.each([
    [{ provider: 'acme' }, '/provider', /one of: stripe/],
    [{ amount: 80.5, currency: 'JPY' }, '/amount', /no decimals/],
    [{ amount: 80.5, currency: 'ISK' }, '/amount', /no decimals/],
    [{ amount: 80.5, currency: 'MGA' }, '/amount', /no decimals/],
    [{ amount: 1.005 }, '/amount', /2 decimals/],
    [{ amount: 5.124, currency: 'KWD' }, '/amount', /2 decimals/],
    [{ amount: 5000, currency: 'UGX' }, '/currency', /two units/],
    [{ amount: 5000, currency: 'IRR' }, '/currency', /not one that Stripe takes/],
    [{ amount: 0.49 }, '/amount', /at least 0.50 USD/],
    [{ amount: '10000000000' }, '/amount', /maximum/],
    [{ provider: undefined, capture: 'manual' }, '/capture', /provider/],
    [{ currency: undefined }, '/currency', /required/],
    [{ payment_method: null }, '/payment_method', /required/],
  ])('refuses a charge with %j', async (fields, pointer, detail) => {
    const { status, body } = await postPayment(apps.gateway, aCharge('pm_card_visa', fields), 'refused');
    expect([status, body.errors]).toEqual([400, [{ pointer, detail: expect.stringMatching(detail) }]]);
  });

  it('refuses a charge without a key', async () => {
    const keyless = aCharge('pm_card_visa');
    expect(await postPayment(apps.gateway, keyless)).toMatchObject({
      status: 400,
      text: expect.stringContaining('Idempotency-Key'),
    });
    expect((await postBatch(apps.gateway, [keyless])).body.errors[0].pointer).toBe('/payments/0/provider');
  });
});

describe('without webhooks', () => {
  it('sends exact minor units, and can be found by the id of its intent', async () => {
    const ids = [
      await charge('pm_card_visa', { amount: 78.4 }),
      await charge('pm_card_visa', { amount: 80, currency: 'jpy', provider: 'Stripe' }),
    ];
    const [{ provider_id }] = await Promise.all(ids.map((id) => reaches(id, 'succeeded')));
    expect(ids.flatMap((id) => simulator.intentsOf(id))).toMatchObject([
      { id: provider_id, amount: 7840, currency: 'usd' },
      { amount: 80, currency: 'jpy' },
    ]);
    const found = await apps.gateway.request('GET', `/admin/payments/search?q=${provider_id}`);
    expect(found.body.data).toMatchObject([{ id: ids[0] }]);
  });

  it.each([
    ['0.50', 'USD', 50],
    ['5.12', 'KWD', 5120],
    ['500', 'ISK', 50000],
    ['500', 'MGA', 500],
  ])("charges %s %s as %d of Stripe's units", async (amount, currency, units) => {
    const id = await charge('pm_card_visa', { amount, currency });
    expect(Number((await reaches(id, 'succeeded')).amount_captured)).toBe(Number(amount));
    expect(simulator.intentsOf(id)[0].amount).toBe(units);
  });

  it('sends the reference, and as much of the metadata as Stripe takes', async () => {
    const many = Object.fromEntries(Array.from({ length: 48 }, (_, n) => [`k${n}`, 'v']));
    const metadata = { ...many, 'a[0]': 'brackets', paybelt_id: 'mine' };
    const id = await charge('pm_card_visa', { payment_ref_no: 'Order 7 & more', metadata });
    await reaches(id, 'succeeded');
    const [intent] = simulator.intentsOf(id);
    expect([intent.description, intent.metadata]).toEqual([
      'Order 7 & more',
      { ...many, paybelt_id: id, paybelt_reference: 'Order 7 & more' },
    ]);
  });

  it('holds a backlog while the key is revoked', async () => {
    simulator.api.isKeyRevoked = true;
    const id = await charge('pm_card_visa');
    const call = await until(async () => (await entries(id, 'provider_call'))[0]).finally(() => {
      simulator.api.isKeyRevoked = false;
    });
    expect(call).toMatchObject({ outcome: 'unavailable', request_id: expect.stringMatching(/^req_/) });
    expect(call.message).not.toContain('sk_test');
    await reaches(id, 'succeeded');
  });

  it('finds the intent of a restored row that has lost its id, after Stripe has forgotten the key', async () => {
    const id = await charge('pm_card_visa');
    const { provider_id } = await reaches(id, 'succeeded');
    await restoreAsUnsent(servers.database, id, 30);
    simulator.forgetKeys();
    await servers.redis.command('FLUSHALL');
    expect([(await reaches(id, 'succeeded')).provider_id, simulator.intentsOf(id).length]).toEqual([
      provider_id,
      1,
    ]);
  });

  it('names the customer of a saved card', async () => {
    const id = await charge('cus_Ab1/pm_card_visa');
    await reaches(id, 'succeeded');
    expect(simulator.intentsOf(id)).toMatchObject([{ customer: 'cus_Ab1', payment_method: 'pm_card_visa' }]);
  });

  it('ends each script as the provider did, with at most one charge', async () => {
    const expected = {
      pm_card_chargeDeclined: 'failed',
      pm_nonexistent: 'failed',
      pm_timeout_after_create: 'succeeded',
      pm_timeout_before_charge: 'succeeded',
      pm_timeout_after_charge: 'succeeded',
      pm_timeout_after_decline: 'failed',
      pm_processing: 'succeeded',
      pm_conflict: 'succeeded',
      pm_rate_limited: 'succeeded',
      pm_server_error: 'succeeded',
      pm_server_error_after_charge: 'succeeded',
    };
    await Promise.all(
      Object.entries(expected).map(async ([method, status]) => {
        const id = await charge(method);
        const { status_reason } = await reaches(id, status);
        const reason = status === 'failed' ? expect.stringMatching(/generic_decline|resource_missing/) : null;
        expect([method, simulator.chargesOf(id), status_reason]).toEqual([
          method,
          Number(status === 'succeeded'),
          reason,
        ]);
        expect((await entries(id, 'status')).map((entry) => entry.status)).toEqual(['pending', status]);
        if (method !== 'pm_timeout_after_charge') return;
        expect((await entries(id, 'provider_call')).at(-1)).toMatchObject({
          call: 'check',
          outcome: 'succeeded',
        });
      }),
    );
  });

  it('charges once even if Stripe forgets its keys', async () => {
    const id = await charge('pm_timeout_after_create');
    await until(() => simulator.intentsOf(id).length > 0);
    simulator.forgetKeys();
    await reaches(id, 'succeeded');
    expect([simulator.intentsOf(id).length, simulator.chargesOf(id)]).toEqual([2, 1]);
  });
});

describe('a Stripe event', () => {
  async function send(
    id: string,
    type: string,
    changes: { intent?: object; event?: object; source?: string } = {},
  ) {
    const [known = { id: `pi_${id}`, amount: 7840, currency: 'usd' }] = simulator.intentsOf(id);
    const status = { succeeded: 'succeeded', canceled: 'canceled' }[type] ?? 'requires_payment_method';
    const object = {
      ...known,
      status,
      metadata: { paybelt_id: id },
      amount_received: 7840,
      ...changes.intent,
    };
    const payload = JSON.stringify({
      id: `evt_${randomUUID()}`,
      type: `payment_intent.${type}`,
      livemode: false,
      data: { object },
      ...changes.event,
    });
    const headers = {
      'stripe-signature': Stripe.webhooks.generateTestHeaderString({ payload, secret: SECRET }),
    };
    const answer = await apps.gateway.request('POST', `/webhooks/${changes.source ?? 'stripe'}`, {
      body: payload,
      headers,
      key: null,
    });
    expect(answer.status).toBe(200);
  }

  /** A stored webhook may be published later, so idle queues alone do not show that it was applied. */
  async function handled(id: string, count: number) {
    await until(async () => (await entries(id, 'webhook')).length >= count);
    for (const name of [WEBHOOKS_QUEUE, STRIPE_EVENTS_QUEUE]) await queue().inspector.untilIdle(name);
  }

  async function undecidedCharge() {
    const id = await charge('pm_processing_forever');
    await until(() => simulator.statusOf(id) === 'processing');
    return id;
  }

  it('settles its payment once when it comes twice at once, and the checks stop', async () => {
    const id = await undecidedCharge();
    await Promise.all([send(id, 'succeeded'), send(id, 'succeeded')]);
    await handled(id, 2);
    await queue().inspector.untilIdle(chargesQueue('stripe'), { includeDelayed: true });
    expect(await entries(id, 'status')).toMatchObject([
      { status: 'pending' },
      { status: 'succeeded', by: 'webhook' },
    ]);
    expect(await entries(id, 'webhook')).toHaveLength(2);
  });

  it.each([
    [
      ['canceled', 'succeeded'],
      ['pending', 'canceled', 'succeeded'],
    ],
    [
      ['succeeded', 'canceled'],
      ['pending', 'succeeded'],
    ],
    [
      ['payment_failed', 'succeeded', 'payment_failed'],
      ['pending', 'succeeded'],
    ],
  ])('in the order %j gives %j, also without metadata', async (types, statuses) => {
    const id = await undecidedCharge();
    for (const [place, type] of types.entries()) {
      await send(id, type, { intent: { metadata: {} } });
      await handled(id, place + 1);
    }
    expect((await entries(id, 'status')).map(({ status }) => status)).toEqual(statuses);
  });

  it('waits for a row that is not stored yet, and no charge follows it', async () => {
    for (const name of [PAYMENTS_QUEUE, chargesQueue('stripe')]) await queue().inspector.pause(name);
    const id = await charge('pm_card_visa');
    await send(id, 'succeeded');
    await until(async () => (await queue().inspector.stats(STRIPE_EVENTS_QUEUE)).delayed === 1);
    await queue().inspector.resume(PAYMENTS_QUEUE);
    await reaches(id, 'succeeded');
    await queue().inspector.resume(chargesQueue('stripe'));
    await queue().inspector.untilIdle(chargesQueue('stripe'));
    expect(simulator.intentsOf(id)).toEqual([]);
  });

  it('settles nothing unless it is verified and agrees with the payment', async () => {
    const id = await undecidedCharge();
    await send(id, 'succeeded', { source: 'open' });
    for (const intent of [{ amount: 784 }, { amount_received: 1 }, { currency: 'eur' }, { id: 'pi_other' }]) {
      await send(id, 'succeeded', { intent });
    }
    for (const event of [{ livemode: true }, { account: 'acct_1' }]) await send(id, 'succeeded', { event });
    await handled(id, 6);
    expect(await entries(id, 'webhook')).toMatchObject(Array(6).fill({ ignored: expect.any(String) }));
    expect(await entries(id, 'status')).toMatchObject([{ status: 'pending' }]);
  });

  it('comes from the simulator during the call', async () => {
    simulator.sendEventsTo({ url: `${apps.gateway.url}/webhooks/stripe`, secret: SECRET });
    const id = await charge('pm_timeout_with_webhook');
    await until(async () =>
      (await entries(id, 'provider_call')).some(({ outcome }) => outcome === 'unknown'),
    );
    expect((await entries(id, 'status')).at(-1)).toMatchObject({ status: 'succeeded', by: 'webhook' });
    expect(simulator.chargesOf(id)).toBe(1);
  });
});

it('slows down to a rate limit that no setting names', async () => {
  simulator.api.rateLimit = 40;
  const { body } = await postBatch(apps.gateway, Array(160).fill(aCharge('pm_card_visa')), 'limited');
  const ids: string[] = body.payments.map(({ id }: any) => id);
  await until(() => ids.every((id) => simulator.chargesOf(id) === 1), { timeout: 60_000 });
  expect(simulator.api.rateLimited).toBeLessThan(2 * ids.length);
}, 70_000);
