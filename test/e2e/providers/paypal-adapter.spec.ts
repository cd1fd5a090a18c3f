import type { Charge, ChargeRecord } from '#payments';
import {
  type PayPalSimulator,
  startPayPalSimulator,
} from '../../../apps/cli/src/simulator/paypal-simulator.js';
import { PayPalProvider } from '../../../libs/providers/src/paypal/paypal-provider.js';
import { CHECKED_ROUTES, expectExchange, expectModel } from './paypal-schemas.js';
import {
  all,
  CALL,
  cents,
  HOSTED,
  lastHour,
  newCancel,
  newCapture,
  newCharge,
  newCompletion,
  newRefund,
  RESTORED,
  stored,
  webhookOf,
} from './requests.js';

let simulator: PayPalSimulator;
let paypal: PayPalProvider;
let exchanges: Parameters<typeof expectExchange>[];

beforeEach(async () => {
  simulator = await startPayPalSimulator({ laterMs: 50 });
  paypal = new PayPalProvider({
    clientId: simulator.clientId,
    clientSecret: simulator.clientSecret,
    apiUrl: simulator.url,
  });
  exchanges = [];
  simulator.api.onExchange = (...exchange) => exchanges.push(exchange);
});
afterEach(async () => {
  await simulator.close();
  for (const exchange of exchanges) expectExchange(...exchange);
});

async function ordered(fields: Partial<Charge> = {}) {
  const charge = newCharge({ ...HOSTED, ...fields });
  expect((await stored(charge, paypal.charge(charge, CALL))).status).toBe('requires_action');
  return charge;
}
const complete = (charge: Charge) => stored(charge, paypal.complete(newCompletion(charge), CALL));
async function completed(fields?: Partial<Charge>) {
  const charge = await ordered(fields);
  simulator.approve(charge.id);
  await complete(charge);
  return charge;
}
const capture = (charge: Charge, amount: string) =>
  stored(charge, paypal.capture(newCapture(charge, amount), CALL));
const cancel = (charge: Charge) => paypal.cancel(newCancel(charge), CALL);
const read = (event_type: string, resource: object) =>
  paypal.parseWebhook(webhookOf('paypal', { event_type, resource }), CALL);

it("sends and gets only what the SDK's schemas describe, on every route", async () => {
  const options = {
    brand_name: 'Shop',
    locale: 'de-DE',
    landing_page: 'LOGIN',
    soft_descriptor: 'SHOP',
    description: 'Shoes',
  };
  expect(await paypal.account(CALL)).toBe('SIMULATOR');
  await completed({ options, orderRef: 'order-1' });
  await cancel(await completed({ capture: 'manual' }));
  const charge = await completed({ capture: 'manual' });
  await capture(charge, '50.00');
  await paypal.refund(newRefund(charge, '10.00'), CALL);
  await paypal.listRefunds(charge, CALL);
  await all(paypal.list(lastHour(), CALL));
  expect(new Set(exchanges.map((exchange) => expectExchange(...exchange)).filter(Boolean)).size).toBe(
    CHECKED_ROUTES,
  );
  expect(() => expectModel('refundRequest', '{"customid": "1"}')).toThrow();
  expect(() => expectModel('refundRequest', '{"amount": {"value": 1}}')).toThrow();
});

it.each([
  ['1500.0000', 'HUF', '1500'],
  ['300.0000', 'TWD', '300'],
  ['80.0000', 'JPY', '80'],
  ['0.1000', 'EUR', '0.10'],
])('sends %s %s as %s', async (amount, currency, value) => {
  const charge = await completed({ amount, currency });
  expect(simulator.capturesOf(charge.id)).toMatchObject([{ amount: { value, currency_code: currency } }]);
  expect((await paypal.check(charge, CALL)).amountCaptured).toBe(amount);
});

it("finds the order of a listed charge, but not of another program's, nor in an order that is gone", async () => {
  const charge = await completed({ orderRef: 'order-1', capture: 'manual' });
  await capture(charge, '50.00');
  const [record] = (await all(paypal.list(lastHour(), CALL))) as ChargeRecord[];
  expect(await paypal.findSentWith(record, CALL)).toEqual({ orderRef: 'order-1' });
  expect(await paypal.findSentWith({ ...record, paymentId: newCharge().id }, CALL)).toBeUndefined();
  simulator.expire(charge.id);
  expect(await paypal.findSentWith(record, CALL)).toBeUndefined();
});

it('moves no money in a check, and takes a second completion for the success that it is', async () => {
  const charge = await ordered();
  expect((await complete(charge)).status).toBe('requires_action');
  simulator.approve(charge.id);
  expect([(await paypal.check(charge, CALL)).status, simulator.chargesOf(charge.id)]).toEqual([
    'approved',
    0,
  ]);
  expect([await complete(charge), await complete(charge), await cancel(charge)]).toMatchObject(
    Array(3).fill({ status: 'succeeded' }),
  );
  expect(simulator.chargesOf(charge.id)).toBe(1);
});

it('takes an order that is gone for expired only where nothing can have come of it', async () => {
  const [unpaid, paid] = [await ordered(), await completed()];
  for (const { id } of [unpaid, paid]) simulator.expire(id);
  expect(await paypal.check(unpaid, CALL)).toEqual({ status: 'canceled', reason: 'expired' });
  await expect(paypal.check(unpaid, RESTORED)).rejects.toThrow('order_not_found');
  expect((await paypal.check(paid, CALL)).status).toBe('succeeded');

  const refund = newRefund(paid, '10.00');
  expect((await paypal.checkRefund(refund, CALL)).status).toBe('never_received');
  const made = await paypal.refund(refund, CALL);
  expect(await paypal.checkRefund(refund, CALL)).toMatchObject({
    status: 'never_received',
    reason: 'not_listed',
  });
  expect(await paypal.refund(refund, CALL)).toEqual(made);
  simulator.forgetKeys();
  await expect(paypal.refund(refund, CALL)).rejects.toThrow('DUPLICATE_INVOICE_ID');
  await expect(paypal.listRefunds(paid, CALL)).rejects.toThrow('order_not_found');
  expect(simulator.refundsOf(paid.id)).toHaveLength(1);
});

it('pays and refunds once even after a restore has outlived the keys', async () => {
  const charge = await completed();
  const refund = newRefund(charge, '10.00');
  const first = await paypal.refund(refund, CALL);
  expect((await paypal.charge({ ...charge, data: undefined, providerId: null }, CALL)).status).toBe(
    'succeeded',
  );
  simulator.forgetKeys();
  expect(await paypal.refund(refund, CALL)).toEqual(first);

  const restored = await ordered({ id: charge.id });
  simulator.approve(charge.id);
  await expect(complete(restored)).rejects.toThrow('DUPLICATE_INVOICE_ID');
  expect([simulator.chargesOf(charge.id), simulator.refundsOf(charge.id).length]).toEqual([1, 1]);
});

it('gets one new token for all calls when the old one ends, and fails nothing over a wrong secret', async () => {
  const charge = await ordered();
  simulator.api.expireTokens();
  const answers = await Promise.all([1, 2, 3].map(() => paypal.check(charge, CALL)));
  expect(answers).toMatchObject(Array(3).fill({ status: 'requires_action' }));
  expect(exchanges.filter(([{ path }]) => path.endsWith('/token'))).toHaveLength(2);
  const wrong = new PayPalProvider({ clientId: 'a', clientSecret: 'b', apiUrl: simulator.url });
  expect(await wrong.charge(newCharge(), CALL)).toMatchObject({
    status: 'unavailable',
    reason: 'invalid_client',
  });
});

it('believes nothing that an event says', async () => {
  const [unpaid, paid] = [await ordered(), await completed()];
  const forged = {
    status: 'COMPLETED',
    custom_id: unpaid.id,
    amount: { value: '1.00', currency_code: 'USD' },
  };
  expect(await read('PAYMENT.CAPTURE.COMPLETED', { ...forged, id: 'UNKNOWN' })).toEqual([
    { kind: 'check', paymentId: unpaid.id },
  ]);
  expect(await read('PAYMENT.CAPTURE.COMPLETED', { ...forged, id: paid.providerId })).toMatchObject([
    { paymentId: paid.id, amount: '78.4000' },
  ]);
  expect(await read('PAYMENT.CAPTURE.REVERSED', { ...forged, id: paid.providerId })).toEqual([]);
});

it('lists captures, refunds, reversals, disputes and fees that sum to the balance, over any period', async () => {
  const [part, disputed] = [await completed({ capture: 'manual' }), await completed()];
  await capture(part, '50.00');
  const refund = newRefund(part, '10.00');
  await paypal.refund(refund, CALL);
  simulator.resolveDispute(simulator.openDispute(disputed.id, 3000), 'lost');

  const period = { ...lastHour(), from: new Date(Date.now() - 100 * 86_400_000) };
  expect(await all(paypal.list(period, CALL))).toMatchObject([
    {
      kind: 'charge',
      paymentId: part.id,
      providerId: part.providerId,
      amount: '78.4000',
      amountCaptured: '50.0000',
    },
    {
      kind: 'refund',
      refundId: refund.id,
      chargeProviderId: part.providerId,
      amount: '10.0000',
      reversal: false,
    },
    { kind: 'charge', paymentId: disputed.id, status: 'succeeded' },
    { kind: 'refund', chargeProviderId: disputed.providerId, amount: '30.0000', reversal: true },
    { kind: 'dispute', paymentId: disputed.id, status: 'lost', withdrawn: false },
  ]);
  const fees = await all(paypal.listFees(period, CALL));
  expect(fees.map(({ chargeProviderId }) => chargeProviderId)).toEqual([
    part.providerId,
    disputed.providerId,
  ]);
  expect(fees.reduce((sum, { amount }) => sum + cents(amount), 5000 - 1000 + 7840 - 3000)).toBe(
    simulator.balance().USD,
  );
});

it('halves a search that is too large, and says how far a late report goes', async () => {
  const [first, second] = [await completed(), await completed()];
  const earlier = new Date(Date.now() - 1_200_000).toISOString();
  simulator.ordersOf(first.id)[0].transactions[0].transaction_initiation_date = earlier;
  simulator.api.reports.mostResults = 1;
  expect(await all(paypal.list(lastHour(), CALL))).toMatchObject([
    { paymentId: first.id },
    { paymentId: second.id },
  ]);

  for (const [minutes, listed, completeFor] of [
    [10, 1, 10],
    [180, 0, 60],
  ]) {
    simulator.api.reports.lagMs = minutes * 60_000;
    let until = new Date();
    const records = await all(
      paypal.list(lastHour(), { ...CALL, reportCompleteUntil: (time) => (until = time) }),
    );
    expect([records.length, Math.round((Date.now() - +until) / 60_000)]).toEqual([listed, completeFor]);
  }
});
