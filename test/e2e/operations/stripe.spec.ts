import { randomUUID } from 'node:crypto';
import Stripe from 'stripe';
import { settle } from '#platform';
import { chargesQueue, PAYMENTS_QUEUE, providerEventsQueue } from '#topology';
import { aCharge, postBatch, postPayment } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { NO_CHECKS, SECRET, SHORT_TIMEOUT, useSimulated } from '../providers/simulated.js';
import { restoreAsUnsent } from './life.js';

const STRIPE_EVENTS_QUEUE = providerEventsQueue('stripe');

describe('without webhooks', () => {
  const { at, apps, pay, reaches, entries } = useSimulated({ events: false });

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

  it('sends exact minor units, and can be found by the id of its intent', async () => {
    const ids = [
      await pay('pm_card_visa', { amount: 78.4 }),
      await pay('pm_card_visa', { amount: 80, currency: 'jpy', provider: 'Stripe' }),
    ];
    const [{ provider_id }] = await Promise.all(ids.map((id) => reaches(id, 'succeeded')));
    expect(ids.flatMap((id) => at.stripe.intentsOf(id))).toMatchObject([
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
    const id = await pay('pm_card_visa', { amount, currency });
    expect(Number((await reaches(id, 'succeeded')).amount_captured)).toBe(Number(amount));
    expect(at.stripe.intentsOf(id)[0].amount).toBe(units);
  });

  it('sends the reference, and as much of the metadata as Stripe takes', async () => {
    const many = Object.fromEntries(Array.from({ length: 48 }, (_, n) => [`k${n}`, 'v']));
    const metadata = { ...many, 'a[0]': 'brackets', paybelt_id: 'mine' };
    const id = await pay('pm_card_visa', { payment_ref_no: 'Order 7 & more', metadata });
    await reaches(id, 'succeeded');
    const [intent] = at.stripe.intentsOf(id);
    expect([intent.description, intent.metadata]).toEqual([
      'Order 7 & more',
      { ...many, paybelt_id: id, paybelt_reference: 'Order 7 & more' },
    ]);
  });

  it('holds a backlog while the key is revoked', async () => {
    at.stripe.api.isKeyRevoked = true;
    const id = await pay('pm_card_visa');
    const call = await until(async () => (await entries(id, 'provider_call'))[0]).finally(() => {
      at.stripe.api.isKeyRevoked = false;
    });
    expect(call).toMatchObject({ outcome: 'unavailable', request_id: expect.stringMatching(/^req_/) });
    expect(call.message).not.toContain('sk_test');
    await reaches(id, 'succeeded');
  });

  it('names the customer of a saved card', async () => {
    const id = await pay('cus_Ab1/pm_card_visa');
    await reaches(id, 'succeeded');
    expect(at.stripe.intentsOf(id)).toMatchObject([{ customer: 'cus_Ab1', payment_method: 'pm_card_visa' }]);
  });
});

describe('with lost calls', () => {
  const { at, servers, pay, reaches, entries, inspector } = useSimulated({
    each: true,
    events: false,
    env: SHORT_TIMEOUT,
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
        const id = await pay(method);
        const { status_reason } = await reaches(id, status);
        const reason = status === 'failed' ? expect.stringMatching(/generic_decline|resource_missing/) : null;
        expect([method, at.stripe.chargesOf(id), status_reason]).toEqual([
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
    const id = await pay('pm_timeout_after_create');
    await until(() => at.stripe.intentsOf(id).length > 0);
    at.stripe.forgetKeys();
    await reaches(id, 'succeeded');
    expect([at.stripe.intentsOf(id).length, at.stripe.chargesOf(id)]).toEqual([2, 1]);
  });

  it('finds the intent of a restored row that has lost its id, after Stripe has forgotten the key', async () => {
    const id = await pay('pm_card_visa');
    const { provider_id } = await reaches(id, 'succeeded');
    await inspector().pause(chargesQueue('stripe'));
    await restoreAsUnsent(servers.database, id, 30);
    at.stripe.forgetKeys();
    await inspector().resume(chargesQueue('stripe'));
    await settle();
    expect([(await reaches(id, 'succeeded')).provider_id, at.stripe.intentsOf(id).length]).toEqual([
      provider_id,
      1,
    ]);
  });
});

describe('a Stripe event', () => {
  const env = { ...NO_CHECKS, WEBHOOK_SOURCE_OPEN: 'none' };
  const { at, apps, pay, reaches, entries, inspector, servers } = useSimulated({ events: false, env });

  async function send(
    id: string,
    type: string,
    changes: { intent?: object; event?: object; source?: string } = {},
  ) {
    const [known = { id: `pi_${id}`, amount: 7840, currency: 'usd' }] = at.stripe.intentsOf(id);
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

  async function handled(id: string, count: number) {
    await until(async () => (await entries(id, 'webhook')).length >= count);
    await settle();
  }

  async function undecidedCharge() {
    const id = await pay('pm_processing_forever');
    await until(async () => (await entries(id, 'provider_call')).length > 0);
    return id;
  }

  it('settles its payment once when it comes twice at once, and the checks stop', async () => {
    const id = await undecidedCharge();
    await Promise.all([send(id, 'succeeded'), send(id, 'succeeded')]);
    await handled(id, 2);
    expect(await servers.database.count('payment_operations', `id = '${id}' AND due_at IS NOT NULL`)).toBe(0);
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
    for (const name of [PAYMENTS_QUEUE, chargesQueue('stripe')]) await inspector().pause(name);
    const id = await pay('pm_card_visa');
    await send(id, 'succeeded');
    await until(async () => (await inspector().stats(STRIPE_EVENTS_QUEUE)).delayed === 1);
    await inspector().resume(PAYMENTS_QUEUE);
    await reaches(id, 'succeeded');
    await inspector().resume(chargesQueue('stripe'));
    await inspector().untilIdle(chargesQueue('stripe'));
    expect(at.stripe.intentsOf(id)).toEqual([]);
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
});

describe('an event that comes during the call', () => {
  const { at, pay, reaches, entries } = useSimulated({ env: { ...NO_CHECKS, PROVIDER_TIMEOUT_MS: '60000' } });

  it('settles the payment, which the lost answer then leaves as it is', async () => {
    const id = await pay('pm_timeout_with_webhook');
    await reaches(id, 'succeeded');
    await at.stripe.close();
    await until(async () =>
      (await entries(id, 'provider_call')).some(({ outcome }) => outcome === 'unknown'),
    );
    expect((await entries(id, 'status')).at(-1)).toMatchObject({ status: 'succeeded', by: 'webhook' });
    expect(at.stripe.chargesOf(id)).toBe(1);
  });
});

describe('a rate limit', () => {
  const { at, apps } = useSimulated({ events: false });

  it('slows the calls down, although no setting names it', async () => {
    at.stripe.api.rateLimit = 40;
    const { body } = await postBatch(apps.gateway, Array(160).fill(aCharge('pm_card_visa')), 'limited');
    const ids: string[] = body.payments.map(({ id }: any) => id);
    await until(() => ids.every((id) => at.stripe.chargesOf(id) === 1), { timeout: 60_000 });
    expect(at.stripe.api.rateLimited).toBeLessThan(2 * ids.length);
  }, 70_000);
});
