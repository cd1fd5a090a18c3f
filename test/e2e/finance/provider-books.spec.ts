import fc from 'fast-check';
import { ProviderBooks, Providers } from '#payments';
import { settle } from '#platform';
import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
import { MOVEMENT_KINDS } from '../../../libs/payments/src/books/entities.js';
import { useApps } from '../../support/apps.js';
import { WRONG_MOVEMENT_SUMS } from '../../support/books.js';
import { aPayment } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { lifeThrough } from '../operations/life.js';

const SECRET = 'whsec_of_the_tests';
const DAY_MS = 86_400_000;

let simulator: Simulator;
beforeEach(async () => {
  simulator = await startSimulator();
});

const servers = useServers({ each: true });
const apps = useApps(servers, {
  env: () => ({ ...simulator.env, WEBHOOK_SOURCE_STRIPE: `stripe:${SECRET}` }),
});
beforeEach(() => simulator.sendEventsTo({ url: `${apps.gateway.url}/webhooks/stripe`, secret: SECRET }));
afterEach(() => simulator.close());

const { get, post, paid, refund, eventsOf } = lifeThrough(() => apps.gateway);
const eventually = (check: () => Promise<unknown>) => until(async () => (await check(), true));
const kindsAndAmounts = async (query: string) =>
  (await get(`/admin/movements?${query}`)).data
    .map(({ kind, amount }: any) => `${kind} ${Number(amount)}`)
    .sort();

function readFeesAndPayouts() {
  const period = { from: new Date(0), to: new Date(Date.now() + 9 * DAY_MS) };
  const stripe = apps.processor.get(Providers).named('stripe')!;
  return apps.processor.get(ProviderBooks).read(stripe, period, { signal: AbortSignal.timeout(30_000) });
}

it('follows each dispute of a payment by its own id, and refunds only what they have left', async () => {
  const id = await paid('pm_card_visa', { amount: 130 });
  const [first, second] = [simulator.openDispute(id, 4000), simulator.openDispute(id, 6000)];
  const inquiry = simulator.openDispute(id, 1000, 'warning_needs_response');
  await until(async () => (await get(`/payments/${id}`)).disputes.length === 3);
  expect((await refund(id, { amount: '30.01' })).body.status).toBe('rejected');
  simulator.setDispute(first, 'won');
  await eventually(async () =>
    expect(await get(`/payments/${id}`)).toMatchObject({
      dispute: { id: second, status: 'needs_response', amount: '60.0000', currency: 'USD' },
      disputes: [{ id: second }, { id: inquiry }, { id: first, status: 'won' }],
    }),
  );
  // The rest is what the open dispute has left. Stripe itself refunds nothing of a disputed charge.
  expect((await refund(id)).body).toMatchObject({ status: 'failed', amount: '70.0000' });
  await settle();

  expect(await kindsAndAmounts(`payment=${id}`)).toEqual([
    'dispute -40',
    'dispute -60',
    'dispute_reversal 40',
    'payment 130',
  ]);
  expect((await eventsOf(id)).filter(({ type }) => type === 'payment.disputed')).toHaveLength(4);
  expect((await get('/admin/disputes?status=won')).data).toMatchObject([
    { id: first, payment: id, provider: 'stripe' },
  ]);
  const page = await get('/admin/disputes?limit=2');
  const rest = await get(`/admin/disputes?cursor=${page.next_cursor}`);
  expect([...page.data, ...rest.data].map((dispute) => dispute.id).sort()).toEqual(
    [first, second, inquiry].sort(),
  );
});

it('books a capture when it is made, and finds the payment by the captured amount', async () => {
  const id = await paid('pm_card_visa', { capture: 'manual' }, 'authorized');
  expect(await kindsAndAmounts('')).toEqual([]);
  await post(`/payments/${id}/capture`, { amount: '50.25' });
  expect(await kindsAndAmounts('')).toEqual(['payment 50.25']);
  // Newer payments fill the first rows that a search tries, so that it has to use the index.
  await servers.database.query(`INSERT INTO payments (payment_id, id, payment_date) VALUES
    ${[1, 2, 3, 4, 20_000].map((row) => `(${row + 1}, UNHEX(SHA1(${row})), '2100-01-01')`).join()}`);
  await settle();
  for (const q of ['50.25', '50,25 usd', 'doe 78.40']) {
    expect((await get(`/admin/payments/search?limit=1&q=${q}`)).data).toMatchObject([{ id }]);
  }
});

it('shows what a payout is made of, and what of it is unexplained', async () => {
  const id = await paid('pm_card_visa', { amount: 100 });
  await refund(id, { amount: 10 });
  simulator.chargeFee(200);
  simulator.silently(() => simulator.chargeInDashboard(5000));
  const payout = simulator.payOut();
  await paid('pm_card_visa', { amount: 10 });
  await readFeesAndPayouts();
  await readFeesAndPayouts();

  const shown = await get(`/admin/payouts/${payout}`);
  expect(shown).toMatchObject({
    id: payout,
    amount: '133.0500',
    currency: 'USD',
    sums: { payment: '100.0000', refund: '-10.0000', fee: '-6.9500', dispute: '0.0000' },
    unexplained: '50.0000',
  });
  expect((await get('/admin/payouts')).data).toEqual([shown]);
  expect(await kindsAndAmounts(`payout=${payout}`)).toEqual([
    'fee -1.75',
    'fee -2',
    'fee -3.2',
    'payment 100',
    'refund -10',
  ]);
  expect(await kindsAndAmounts(`payment=${id}&kind=fee`)).toEqual(['fee -3.2']);
  expect(await get('/admin/payouts/po_other')).toMatchObject({ status: 404 });
});

const STEPS = [
  'capture',
  'capture part',
  'cancel',
  'refund',
  'fail refund',
  'dispute',
  'inquiry',
  'win',
  'lose',
] as const;

const HISTORY = fc.record({
  cents: fc.integer({ min: 1000, max: 99_999 }),
  currency: fc.constantFrom('USD', 'EUR'),
  isManual: fc.boolean(),
  steps: fc.array(fc.constantFrom(...STEPS), { minLength: 1, maxLength: 8, size: 'max' }),
});

/** A step that the payment's state does not allow is refused or left out, and the history goes on. */
async function play({
  cents,
  currency,
  isManual,
  steps,
}: typeof HISTORY extends fc.Arbitrary<infer Value> ? Value : never) {
  const fields = { amount: (cents / 100).toFixed(2), currency, capture: isManual ? 'manual' : 'automatic' };
  const id = await paid('pm_card_visa', fields, isManual ? 'authorized' : 'succeeded');
  const open: string[] = [];
  for (const step of steps) {
    const refunded = simulator
      .refundsOf(id)
      .find(({ status, amount }) => status === 'succeeded' && amount === 125);
    if (step === 'capture') await post(`/payments/${id}/capture`, {});
    else if (step === 'capture part') await post(`/payments/${id}/capture`, { amount: '9.99' });
    else if (step === 'cancel') await post(`/payments/${id}/cancel`, {});
    else if (simulator.statusOf(id) !== 'succeeded') continue;
    else if (step === 'refund') await refund(id, { amount: '1.25' });
    else if (step === 'fail refund' && refunded) simulator.failRefund(refunded.id);
    else if (step === 'dispute') open.push(simulator.openDispute(id, 100));
    else if (step === 'inquiry') open.push(simulator.openDispute(id, 100, 'warning_needs_response'));
    else if (step === 'win' && open.length > 0) simulator.setDispute(open.shift()!, 'won');
    else if (step === 'lose' && open.length > 0) simulator.setDispute(open.shift()!, 'lost');
  }
  await untilDisputesAreKnown(id);
}

/** The sums cannot show this, because a dispute that is opened and won leaves them as they were. */
function untilDisputesAreKnown(id: string) {
  const states = (disputes: { id: string; status: string }[]) =>
    disputes.map((dispute) => `${dispute.id} ${dispute.status}`).sort();
  const atStripe = states(simulator.account.all('dispute', simulator.intentsOf(id)[0].id));
  return eventually(async () => expect(states((await get(`/payments/${id}`)).disputes)).toEqual(atStripe));
}

/** A history's webhooks race, and a dispute whose win arrives first books nothing. This one waits in between. */
async function winDisputeInOrder() {
  const id = await paid('pm_card_visa');
  const dispute = simulator.openDispute(id, 100);
  await untilDisputesAreKnown(id);
  simulator.setDispute(dispute, 'won');
  await untilDisputesAreKnown(id);
}

it("sums up any history to the provider's balance, and never changes a closed period", async () => {
  const yesterday = new Date(Date.now() - DAY_MS).toISOString().slice(0, 10);
  const closedPeriod = () => get(`/admin/movements/export?to=${yesterday}`);
  const cheque = (
    await post('/payments', aPayment({ currency: 'USD', payment_date: `${yesterday}T12:00:00Z` }), {
      headers: { 'idempotency-key': 'cheque', prefer: 'wait=20' },
    })
  ).body;
  await post('/admin/books/close', { through: yesterday });
  const closed = await closedPeriod();
  await post(`/payments/${cheque.id}/cancel`, {});
  await winDisputeInOrder();

  await fc.assert(
    fc.asyncProperty(fc.array(HISTORY, { minLength: 10, maxLength: 10 }), async (histories) => {
      await Promise.all(histories.map(play));
      await readFeesAndPayouts();
      await eventually(async () => {
        const { data } = await get('/admin/movements/sums?provider=stripe');
        const cents = data.map(({ currency, amount }: any) => [
          currency.toLowerCase(),
          Number(amount.replace('.', '')) / 100,
        ]);
        expect(Object.fromEntries(cents)).toEqual(simulator.balance());
      });
      expect(await closedPeriod()).toBe(closed);
    }),
    { seed: 26, numRuns: 4, endOnFailure: true },
  );
  await settle();
  const { data } = await get('/admin/movements/sums?group_by=kind&currency=usd');
  expect(data.map(({ kind }: any) => kind).sort()).toEqual(MOVEMENT_KINDS.toSorted());
  const payouts = [simulator.payOut('usd'), simulator.payOut('eur')];
  await readFeesAndPayouts();
  for (const id of payouts)
    expect(await get(`/admin/payouts/${id}`)).toMatchObject({ unexplained: '0.0000' });
  expect(await closedPeriod()).toBe(closed);
  expect(await servers.database.query(WRONG_MOVEMENT_SUMS)).toEqual([]);
}, 120_000);
