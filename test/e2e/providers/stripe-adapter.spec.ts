import fc from 'fast-check';
import type { Charge } from '#payments';
import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
import { StripeProvider } from '../../../libs/providers/src/stripe/stripe-provider.js';
import {
  all,
  CALL,
  cents,
  HOSTED,
  lastHour,
  newCancel,
  newCapture,
  newCharge,
  newRefund,
  RESTORED,
  stored,
  webhookOf,
} from './requests.js';

let simulator: Simulator;
let stripe: StripeProvider;

async function start() {
  simulator = await startSimulator({ laterMs: 50 });
  stripe = new StripeProvider({ secretKey: simulator.secretKey, apiUrl: simulator.url });
}
beforeEach(start);
afterEach(() => simulator.close());

async function charged(fields: Partial<Charge> = {}) {
  const charge = newCharge({ paymentMethod: 'pm_card_visa', ...fields });
  return { charge, answer: await stored(charge, stripe.charge(charge, CALL)) };
}

function read(type: string, object: object, fields: object = {}) {
  return stripe.parseWebhook(webhookOf('stripe', { type, livemode: false, data: { object }, ...fields }));
}

it.each([
  ['pm_live_1', /exists in live mode/],
  ['ctoken_expired', /No such confirmationtoken/],
  ['pm_debit', /needs a mandate/],
  ['pm_wallet', /forbids redirects/],
])('fails a charge of %s, and leaves nothing payable', async (paymentMethod, message) => {
  const { charge, answer } = await charged({ paymentMethod });
  expect(answer).toMatchObject({ status: 'failed', message: expect.stringMatching(message) });
  expect(simulator.intentsOf(charge.id).filter(({ status }) => status !== 'canceled')).toEqual([]);
});

it('tells a declined intent from one that a person cancels as abandoned, also with no room in its metadata', async () => {
  const metadata = Object.fromEntries(Array.from({ length: 48 }, (_, n) => [`k${n}`, 'v']));
  const declined = await charged({ paymentMethod: 'pm_card_chargeDeclined', metadata });
  const authorized = await charged({ capture: 'manual' });
  simulator.cancelInDashboard(authorized.charge.id, 'abandoned');
  expect([
    await stripe.check(declined.charge, CALL),
    await stripe.check(authorized.charge, CALL),
  ]).toMatchObject([
    { status: 'failed', reason: 'generic_decline' },
    { status: 'canceled', reason: 'abandoned' },
  ]);
});

it('keeps the decline of an intent that another call cancels during a check', async () => {
  const { charge } = await charged({
    paymentMethod: 'pm_card_threeDSecure2Required',
    returnUrl: HOSTED.returnUrl,
  });
  simulator.authenticate(charge.id, false);
  const answer = simulator.api.answer.bind(simulator.api);
  jest.spyOn(simulator.api, 'answer').mockImplementationOnce((...request) => {
    const declined = structuredClone(answer(...request));
    simulator.cancelInDashboard(charge.id, 'abandoned');
    return declined;
  });
  expect([await stripe.check(charge, CALL), await stripe.check(charge, CALL)]).toMatchObject(
    Array(2).fill({ status: 'failed', reason: 'authentication_required' }),
  );
});

it('says that an intent which waits for its token was never sent, and confirms it once', async () => {
  const charge = newCharge({ paymentMethod: 'ctoken_1' });
  const saveProviderId = (id: string) => Promise.reject(new Error((charge.providerId = id)));
  await expect(stripe.charge(charge, { ...CALL, saveProviderId })).rejects.toThrow(/^pi_/);
  expect((await stripe.check(charge, CALL)).status).toBe('never_received');
  for (const _ of [1, 2]) {
    expect((await stripe.charge(charge, CALL)).status).toBe('succeeded');
    simulator.forgetKeys();
  }
  expect(simulator.chargesOf(charge.id)).toBe(1);
});

it('finds the paid session of a restored row, by its key or by the search', async () => {
  const { charge } = await charged(HOSTED);
  simulator.pay(charge.id);
  const restored = { ...charge, data: undefined };
  const paid = { status: 'succeeded', data: charge.data, providerId: simulator.intentsOf(charge.id)[0].id };
  expect(await stripe.charge(restored, CALL)).toMatchObject(paid);
  expect(await stripe.check(restored, RESTORED)).toMatchObject(paid);
  expect(await stripe.cancel(newCancel(restored))).toMatchObject(paid);
  expect(simulator.sessionsOf(charge.id)).toHaveLength(1);
});

it('counts no released authorization as a refund, and does count a real refund of the same amount', async () => {
  simulator.account.listsReleasesAsRefunds = true;
  const [part, dropped] = [
    (await charged({ capture: 'manual' })).charge,
    (await charged({ capture: 'manual' })).charge,
  ];
  await stripe.capture(newCapture(part, '50.00'));
  await stripe.cancel(newCancel(dropped));
  simulator.refundInDashboard(part.id, 2840);
  const refunds = [part, dropped].flatMap(({ id }) => simulator.refundsOf(id));
  expect(refunds.map(({ amount }) => amount)).toEqual([2840, 2840, 7840]);

  const real = [{ kind: 'refund', providerId: refunds[1].id }];
  expect((await Promise.all(refunds.map((refund) => read('refund.created', refund)))).flat()).toMatchObject(
    real,
  );
  expect(await read('charge.refunded', { id: refunds[0].charge })).toMatchObject(real);
  expect((await all(stripe.list(lastHour()))).filter(({ kind }) => kind === 'refund')).toMatchObject(real);
  expect(await stripe.listRefunds(part)).toMatchObject(real);
});

it("takes an Organization's event about its own account, and no other account's", async () => {
  const [intent] = simulator.intentsOf((await charged()).charge.id);
  const ignored = async (object: object, fields: object) =>
    ((await read('payment_intent.succeeded', object, fields))[0] as any).ignored;
  expect(await ignored(intent, { context: 'acct_simulator' })).toBeUndefined();
  expect(await ignored({ ...intent, id: 'pi_other' }, { context: 'acct_2' })).toMatch(/another account/);
  expect(await ignored(intent, { context: 'acct_2', account: 'acct_2' })).toMatch(/connected account/);
});

it("gives the code of a checkout's decline, which ends nothing", async () => {
  const { charge } = await charged(HOSTED);
  simulator.pay(charge.id, 'pm_card_chargeDeclined');
  const records = await read('payment_intent.payment_failed', simulator.intentsOf(charge.id)[0]);
  expect(records).toMatchObject([{ status: 'processing', reason: 'generic_decline' }]);
});

it('lists disputes by their ids, and says which hold money', async () => {
  const { charge } = await charged();
  const ids = ['needs_response', 'warning_needs_response', 'needs_response'].map((status) =>
    simulator.openDispute(charge.id, 2000, status),
  );
  simulator.setDispute(ids[2], 'won');
  const disputes = (await all(stripe.list(lastHour()))).filter(({ kind }) => kind === 'dispute').reverse();
  expect(disputes).toMatchObject(
    [true, false, false].map((withdrawn, at) => ({
      providerId: ids[at],
      withdrawn,
      chargeProviderId: charge.providerId,
    })),
  );
});

it('explains any payout to the cent, with the fees that it lists', async () => {
  const steps = fc.array(
    fc.constantFrom('refund', 'failed refund', 'dispute', 'won dispute', 'fee', 'part'),
    { maxLength: 6 },
  );
  const explains = fc.asyncProperty(steps, fc.boolean(), async (names, listsReleases) => {
    await simulator.close().then(start);
    simulator.account.listsReleasesAsRefunds = listsReleases;
    for (const name of names) {
      const { charge } = await charged({ capture: 'manual' });
      await stripe.capture(newCapture(charge, name === 'part' ? '50.00' : '78.40'));
      if (name === 'fee') simulator.chargeFee(200);
      if (name.endsWith('refund')) await stripe.refund(newRefund(charge, '10.00'), CALL);
      if (name === 'failed refund') simulator.failRefund(simulator.refundsOf(charge.id)[0].id);
      if (name.endsWith('dispute')) simulator.dispute(charge.id);
      if (name === 'won dispute') simulator.dispute(charge.id, 'won');
    }
    const { usd = 0 } = simulator.balance();
    simulator.payOut();
    const [payout] = await all(stripe.listPayouts(lastHour()));
    const items = await all(payout.items);
    expect([cents(payout.amount), items.reduce((sum, { amount }) => sum + cents(amount), 0)]).toEqual([
      usd,
      usd,
    ]);

    const fees = await all(stripe.listFees(lastHour()));
    expect(fees).toMatchObject(items.filter(({ kind }) => kind === 'fee').map(({ kind: _, ...fee }) => fee));
    expect(fees.filter((fee) => !fee.chargeProviderId)).toHaveLength(
      names.filter((name) => name === 'fee').length,
    );
    const listed = (await all(stripe.list(lastHour()))).map(
      ({ kind, providerId }) => `${kind} ${providerId}`,
    );
    expect(
      items.filter(({ kind, providerId }) => kind !== 'fee' && !listed.includes(`${kind} ${providerId}`)),
    ).toEqual([]);
  });
  await fc.assert(explains, { seed: 1, numRuns: 12 });
});
