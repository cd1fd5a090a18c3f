import { settle } from '#platform';
import { ADMIN_KEY } from '../../support/keys.js';
import { runPaybelt } from '../../support/paybelt-process.js';
import { aCharge, postPayment } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { NO_CHECKS, RETURN_URL, SHORT_TIMEOUT, useSimulated, visit } from './simulated.js';

const PAYPAL = { provider: 'paypal' };
const MANUAL = { ...PAYPAL, capture: 'manual' };

describe('with events and no checks', () => {
  const { at, apps, checkOut, reaches, refund, refundReaches, entries, get, post, untilPayment } =
    useSimulated({ env: NO_CHECKS });

  async function approved(script = '', fields = PAYPAL, status = 'succeeded') {
    const payment = await checkOut(fields);
    await visit(payment, `?pay=${script}`);
    return (await reaches(payment.id, status)).id;
  }

  it.each([
    [{ checkout: undefined, payment_method: 'pm_card_visa' }, '/checkout'],
    [{ currency: 'INR' }, '/currency'],
    [{ currency: 'HUF', amount: '1500.50' }, '/amount'],
    [{ provider_options: { payee: 'someone@else.example' } }, '/provider_options'],
    [{ save_payment_method: true }, '/save_payment_method'],
  ])('refuses %j', async (fields, pointer) => {
    const payment = aCharge('', {
      ...PAYPAL,
      payment_method: undefined,
      checkout: 'hosted',
      return_url: RETURN_URL,
      ...fields,
    });
    const { status, body } = await postPayment(apps.gateway, payment, 'refused');
    expect([status, body.errors]).toMatchObject([400, [{ pointer: expect.stringContaining(pointer) }]]);
  });

  it('sends a declined payer back, and completes the next approval under a new key', async () => {
    const payment = await checkOut(PAYPAL);
    expect(await (await visit(payment)).text()).toMatch(/Pay 78.40 USD[^]*\?pay[^]*\?fail/);
    await visit(payment, '?fail');
    const completions = async () =>
      (await entries(payment.id, 'provider_call')).filter(({ call }) => call === 'complete');
    await until(async () => (await completions()).length === 1);
    expect(await get(`/payments/${payment.id}`)).toMatchObject({
      status: 'requires_action',
      next_action: payment.next_action,
    });

    expect((await visit(payment, '?pay')).headers.get('location')).toBe(RETURN_URL);
    expect((await reaches(payment.id, 'succeeded')).provider_id).toBe(at.paypal.capturesOf(payment.id)[0].id);
    await settle();
    const [declined, made] = await completions();
    expect([declined.reason, made.operation === declined.operation]).toEqual(['instrument_declined', false]);
  });

  it('completes an embedded order once for many calls of the return page', async () => {
    const { id, next_action } = await checkOut({ ...PAYPAL, checkout: 'embedded' });
    const [order] = at.paypal.ordersOf(id);
    expect(next_action).toEqual({
      client_secret: order.id,
      data: { order_id: order.id, client_id: 'simulator' },
    });
    at.paypal.silently(() => at.paypal.approve(id));
    const answers = await Promise.all([1, 2, 3].map(() => post(`/payments/${id}/refresh`)));
    expect(answers.map(({ body }) => body.status)).toEqual(Array(3).fill('succeeded'));
    await settle();
    expect((await entries(id, 'provider_call')).filter(({ call }) => call === 'complete')).toHaveLength(1);
  });

  it('never completes an order that was canceled or superseded, although its payer can still approve it', async () => {
    const [canceled, first] = await Promise.all([
      checkOut(PAYPAL),
      checkOut({ ...PAYPAL, order_ref: 'order-1' }),
    ]);
    expect((await post(`/payments/${canceled.id}/cancel`)).body.status).toBe('canceled');
    await checkOut({ order_ref: 'order-1' });
    for (const { id } of [canceled, first]) {
      expect(at.paypal.approve(id)).toBe(true);
      await post(`/payments/${id}/refresh`, { details: { token: 'any' } });
      await post(`/admin/payments/${id}/recheck`);
      await settle();
      expect([(await get(`/payments/${id}`)).status, at.paypal.chargesOf(id)]).toEqual(['canceled', 0]);
    }
  });

  it('ends as PayPal has it when approvals and cancellations race', async () => {
    const payments = await Promise.all(Array.from({ length: 20 }, () => checkOut(PAYPAL)));
    await Promise.all(
      payments.map(async ({ id }, place) => {
        at.paypal.approve(id);
        const refreshed = post(`/payments/${id}/refresh`);
        for (let reads = 0; reads < place; reads++) await get(`/payments/${id}`);
        await Promise.all([refreshed, post(`/payments/${id}/cancel`)]);
      }),
    );
    await settle();
    for (const { id } of payments) {
      expect((await get(`/payments/${id}`)).status).toBe(['canceled', 'succeeded'][at.paypal.chargesOf(id)]);
    }
  });

  it('ends pending captures and refunds by webhook', async () => {
    const [, , reserved, slow] = await Promise.all([
      approved('pp_pending'),
      approved('pp_pending_denied', PAYPAL, 'failed'),
      approved('pp_pending', MANUAL, 'authorized'),
      approved('pp_pending_refund'),
    ]);
    expect((await post(`/payments/${reserved}/capture`, { amount: 50 })).body).toMatchObject({
      status: 'succeeded',
      amount_captured: '50.0000',
    });
    await refundReaches((await refund(slow, { amount: 10 }, {})).body.id, 'succeeded');
  });

  it('voids an authorization, and learns that one has expired', async () => {
    const [dropped, left] = await Promise.all([1, 2].map(() => approved('', MANUAL, 'authorized')));
    expect((await post(`/payments/${dropped}/cancel`)).body.status).toBe('canceled');
    expect(at.paypal.ordersOf(dropped)[0].authorizations).toMatchObject([{ status: 'VOIDED' }]);
    at.paypal.expire(left);
    expect((await reaches(left, 'canceled')).status_reason).toBe('expired');
  });

  it("counts our refund once, the dashboard's, and a lost dispute's reversal", async () => {
    const id = await approved();
    await refund(id, { amount: 10 });
    at.paypal.refundInDashboard(id, 500);
    const dispute = at.paypal.openDispute(id, 4000);
    await untilPayment(id, {
      amount_refunded: '15.0000',
      disputes: [{ id: dispute, status: 'needs_response', amount: '40.0000' }],
    });
    at.paypal.resolveDispute(dispute, 'lost');
    await untilPayment(id, { disputes: [{ status: 'lost' }] });
    await until(async () => {
      const { data } = await get(`/admin/movements?payment=${id}`);
      const movements = data.map(({ kind, amount }: any) => `${kind} ${amount}`).sort();
      expect(movements).toEqual([
        'payment 78.4000',
        'payment_reversal -40.0000',
        'refund -10.0000',
        'refund -5.0000',
      ]);
      return true;
    });
  });
});

describe('with checks, lost calls and no events', () => {
  const { at, checkOut, reaches, refund, get, post, entries } = useSimulated({
    events: false,
    env: SHORT_TIMEOUT,
  });

  it('captures, voids and refunds once under each script, for payers who never come back', async () => {
    const scripts = [
      'pp_lost_order',
      'pp_lost_request',
      'pp_lost_answer',
      'pp_error_before',
      'pp_error_after',
      'pp_conflict',
      'pp_rate_limited',
    ];
    const live = async (payment_ref_no: string, action?: 'capture' | 'cancel') => {
      const { id } = await checkOut({ ...(action ? MANUAL : PAYPAL), payment_ref_no });
      at.paypal.approve(id);
      await reaches(id, action ? 'authorized' : 'succeeded');
      if (action) await post(`/payments/${id}/${action}`);
      await reaches(id, action === 'cancel' ? 'canceled' : 'succeeded');
      if (action !== 'cancel') expect((await refund(id, { amount: 10 })).body.status).toBe('succeeded');
      const times = Number(action !== 'cancel');
      const { paypal } = at;
      expect([
        payment_ref_no,
        paypal.ordersOf(id).length,
        paypal.chargesOf(id),
        paypal.refundsOf(id).length,
      ]).toEqual([payment_ref_no, 1, times, times]);
    };
    await Promise.all(
      scripts.flatMap((script) => [live(script), live(script, 'capture'), live(script, 'cancel')]),
    );
  });

  it('tries an order that stays approved after a decline at most once for each check', async () => {
    const { id } = await checkOut({ ...PAYPAL, payment_ref_no: 'pp_stays_approved' });
    at.paypal.approve(id, { declined: true });
    const calls = async (name: string) =>
      (await entries(id, 'provider_call')).filter(({ call }) => call === name).length;
    await until(async () => (await calls('complete')) >= 2);
    at.paypal.approve(id);
    await reaches(id, 'succeeded');
    expect(await calls('complete')).toBeLessThanOrEqual(await calls('check'));
    expect(at.paypal.chargesOf(id)).toBe(1);
  });

  it('cancels an order that has gone unpaid, and not one that has gone after its completion was sent', async () => {
    const [unpaid, paid] = await Promise.all([
      checkOut(PAYPAL),
      checkOut({ ...PAYPAL, payment_ref_no: 'pp_paid_then_gone' }),
    ]);
    at.paypal.expire(unpaid.id);
    at.paypal.approve(paid.id);
    expect((await reaches(unpaid.id, 'canceled')).status_reason).toBe('expired');
    await until(
      async () =>
        (await entries(paid.id, 'provider_call')).filter(({ outcome }) => outcome === 'canceled').length > 1,
    );
    expect([(await get(`/payments/${paid.id}`)).status, at.paypal.chargesOf(paid.id)]).toEqual([
      'pending',
      1,
    ]);
    expect(
      (await post(`/payments/${paid.id}/cancel`, {}, { headers: { prefer: 'wait=1' } })).status,
    ).not.toBe(200);
  });
});

describe('a reconciliation', () => {
  const { at, apps, checkOut, reaches, post, untilPayment, get } = useSimulated({ events: false });

  it('repairs what no webhook told, and finds no fault in what PayPal does not list', async () => {
    const [paid, reserved] = await Promise.all([checkOut(PAYPAL), checkOut(MANUAL), checkOut(PAYPAL)]);
    for (const { id } of [paid, reserved]) at.paypal.approve(id);
    await Promise.all([reaches(paid.id, 'succeeded'), reaches(reserved.id, 'authorized')]);
    at.paypal.refundInDashboard(paid.id, 500);
    at.paypal.openDispute(paid.id, 1000);

    const [from, to] = [-1, 1].map((hours) => new Date(Date.now() + hours * 3_600_000).toISOString());
    const reconcile = async (...flags: string[]) => {
      const args = ['reconcile', 'paypal', '--from', from, '--to', to, '--json', ...flags];
      const { stdout, stderr } = await runPaybelt(args, { ...apps.env, ADMIN_KEYS: ADMIN_KEY });
      return stdout ? JSON.parse(stdout).differences : stderr;
    };
    expect(await reconcile('--repair')).toEqual([]);
    await untilPayment(paid.id, { amount_refunded: '5.0000', disputes: [{ amount: '10.0000' }] });

    await post(`/payments/${reserved.id}/capture`, { amount: 50 });
    expect(await reconcile('--repair')).toEqual([]);
    const { data } = await get('/admin/movements/sums?provider=paypal');
    expect(Math.round(data[0].amount * 100)).toBe(at.paypal.balance().USD);
  });
});
