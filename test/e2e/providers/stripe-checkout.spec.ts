import { aCharge, postPayment } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { NO_CHECKS, RETURN_URL, useSimulated, visit } from './simulated.js';

const SAVE = { save_payment_method: true };

describe.each([
  ['snapshot', {}],
  ["an Organization's thin", { thin: true, context: 'acct_simulator' }],
])('with %s events and no checks', (_, events) => {
  const { at, checkOut, reaches, refund, entries, get, post, paid } = useSimulated({
    events,
    env: NO_CHECKS,
  });

  it('shows a page, stays open after a decline, and is paid at the second try', async () => {
    const payment = await checkOut({
      payment_ref_no: '<b>Order 7</b>',
      cancel_url: 'https://shop.example/cart',
    });
    expect(payment).toMatchObject({ provider_id: null, livemode: false });
    expect(await (await visit(payment)).text()).toMatch(
      /Pay 78.40 USD[^]*&#60;b&#62;Order 7[^]*\?pay[^]*\?fail[^]*\/cart/,
    );

    expect(await (await visit(payment, '?fail')).text()).toContain('Your card was declined.');
    await until(async () =>
      (await entries(payment.id, 'provider_call')).some(({ call }) => call === 'check'),
    );
    expect(await get(`/payments/${payment.id}`)).toMatchObject({
      status: 'requires_action',
      next_action: payment.next_action,
    });

    expect((await visit(payment, '?pay')).headers.get('location')).toBe(RETURN_URL);
    expect((await reaches(payment.id, 'succeeded')).provider_id).toBe(at.stripe.intentsOf(payment.id)[0].id);
    expect([(await visit(payment, '?pay')).status, at.stripe.chargesOf(payment.id)]).toEqual([404, 1]);
    expect((await refund(payment.id, { amount: 10 })).body.status).toBe('succeeded');
  });

  it('ends a bank debit either way, and a session that Stripe expires', async () => {
    const [debit, bounced, left] = await Promise.all([checkOut(), checkOut(), checkOut()]);
    await Promise.all([visit(debit, '?pay=pm_debit'), visit(bounced, '?pay=pm_debit_bounces')]);
    at.stripe.expire(left.id);
    await reaches(debit.id, 'succeeded');
    expect((await reaches(bounced.id, 'failed')).status_reason).toBe('generic_decline');
    expect((await reaches(left.id, 'canceled')).status_reason).toBe('expired');
  });

  it('saves the method of a checkout, which can then be charged with the payer away', async () => {
    const { id } = await checkOut(SAVE);
    at.stripe.pay(id, 'pm_ideal');
    const { saved_payment_method } = await reaches(id, 'succeeded');
    expect(saved_payment_method).toMatch(/^cus_\w+\/pm_debit$/);
    await paid(saved_payment_method);
  });

  it('tells the return page at once, although no webhook came', async () => {
    const payment = await checkOut();
    await visit(payment, '?pay&silent');
    expect((await post(`/payments/${payment.id}/refresh`)).body.status).toBe('succeeded');
  });
});

describe('with checks and no events', () => {
  const { at, apps, checkOut, reaches, get, post, paid } = useSimulated({ events: false });

  it('ends an embedded checkout whose payer has closed the tab', async () => {
    const { id, next_action } = await checkOut({ checkout: 'embedded' });
    expect(next_action).toEqual({ client_secret: at.stripe.sessionsOf(id)[0].client_secret });
    await fetch(`${at.stripe.url}/checkout/${next_action.client_secret}?pay`, { redirect: 'manual' });
    await reaches(id, 'succeeded');
  });

  it('authorizes, and then captures or cancels', async () => {
    const payments = await Promise.all([1, 2].map(() => checkOut({ capture: 'manual' })));
    for (const { id } of payments) at.stripe.pay(id);
    const [kept, dropped] = await Promise.all(payments.map(({ id }) => reaches(id, 'authorized')));
    expect((await post(`/payments/${kept.id}/capture`, { amount: 50 })).body.amount_captured).toBe('50.0000');
    expect((await post(`/payments/${dropped.id}/cancel`)).body.status).toBe('canceled');
    expect(at.stripe.statusOf(dropped.id)).toBe('canceled');
  });

  it('closes the session when it is canceled or superseded', async () => {
    const [canceled, first] = await Promise.all([checkOut(), checkOut({ order_ref: 'order-1' })]);
    expect((await post(`/payments/${canceled.id}/cancel`)).body.status).toBe('canceled');
    await checkOut({ order_ref: 'order-1' });
    expect(await get(`/payments/${first.id}`)).toMatchObject({
      status: 'canceled',
      status_reason: 'superseded',
    });
    expect([at.stripe.pay(canceled.id), at.stripe.pay(first.id)]).toEqual([false, false]);
  });

  it('cancels a pending debit where Stripe can, and only there', async () => {
    const [cancelable, checkout] = [
      await paid('pm_processing_forever', {}, 'pending'),
      (await checkOut()).id,
    ];
    at.stripe.pay(checkout, 'pm_processing_forever');
    await until(() => at.stripe.statusOf(cancelable) === 'processing');
    expect((await post(`/payments/${cancelable}/cancel`)).body.status).toBe('canceled');
    expect((await post(`/payments/${checkout}/cancel`)).status).toBe(409);
  });

  const mandate_data = { customer_acceptance: { type: 'offline' } };
  it.each([
    ['ctoken_1', {}, 'pm_card_visa'],
    ['ctoken_debit', {}, 'pm_debit'],
    ['pm_debit', { provider_options: { mandate_data } }, 'pm_debit'],
    ['pm_card_visa', { customer: 'cus_Ann' }, 'pm_card_visa'],
  ])('saves %s with %j, and charges it later', async (method, fields: any, saved) => {
    const { saved_payment_method } = await get(`/payments/${await paid(method, { ...SAVE, ...fields })}`);
    expect(saved_payment_method).toMatch(new RegExp(`^${fields.customer ?? 'cus_\\w+'}/${saved}$`));
    expect(at.stripe.chargesOf(await paid(saved_payment_method))).toBe(1);
  });

  it('saves a wallet after its redirect, and charges it later without one', async () => {
    const id = await paid('ctoken_wallet', { ...SAVE, return_url: RETURN_URL }, 'requires_action');
    await visit(await get(`/payments/${id}`), '?pay');
    await paid((await reaches(id, 'succeeded')).saved_payment_method);
  });

  it('passes options on to Stripe', async () => {
    const provider_options = {
      receipt_email: 'ann@shop.example',
      statement_descriptor_suffix: 'SHOES',
      description: 'Shoes',
    };
    const { id } = await checkOut({ provider_options: { ...provider_options, locale: 'de' } });
    at.stripe.pay(id);
    const ids = [id, await paid('pm_card_visa', { provider_options })];
    expect(ids.flatMap((each) => at.stripe.intentsOf(each))).toMatchObject([
      provider_options,
      provider_options,
    ]);
  });

  it.each([
    [{ provider_options: { transfer_data: { destination: 'acct_1' } } }, /transfer_data/],
    [{ provider_options: { locale: 'de' } }, /needs a checkout/],
    [{ provider_options: { receipt_email: 7 } }, /must be text/],
    [{ payment_method: 'cus_Ann/pm_card_visa', customer: 'cus_Bob' }, /not the customer/],
  ])('refuses %j', async (fields, detail) => {
    const { status, body } = await postPayment(apps.gateway, aCharge('pm_card_visa', fields), 'refused');
    expect([status, body.errors[0].detail]).toEqual([400, expect.stringMatching(detail)]);
  });
});
