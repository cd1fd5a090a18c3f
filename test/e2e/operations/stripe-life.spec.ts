import { settle } from '#platform';
import { chargesQueue } from '#topology';
import { ADMIN_KEY, NAMED_CLIENTS, SUPPORT_KEY } from '../../support/keys.js';
import { runPaybelt } from '../../support/paybelt-process.js';
import { whereId } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { NO_CHECKS, SHORT_TIMEOUT, useSimulated } from '../providers/simulated.js';

const DAY = 86_400_000;
const MANUAL = { capture: 'manual' };
const PRESENT = { return_url: 'https://shop.example/back' };

function useStripe(options: Parameters<typeof useSimulated>[0]) {
  const simulated = useSimulated(options);
  return {
    ...simulated,
    authorized: (method = 'pm_card_visa') => simulated.paid(method, MANUAL, 'authorized'),
    needsPayer: (fields = {}) =>
      simulated.paid('pm_card_threeDSecure2Required', { ...PRESENT, ...fields }, 'requires_action'),
  };
}

describe('at Stripe', () => {
  const log: string[] = [];
  const {
    at,
    apps,
    servers,
    post,
    get,
    paid,
    reaches,
    refund,
    refundReaches,
    entries,
    eventsOf,
    authorized,
    needsPayer,
  } = useStripe({
    env: { ...NAMED_CLIENTS, LOG_LEVEL: 'debug' },
    log: (line) => log.push(line),
  });

  describe('an authorized payment', () => {
    it('is captured in part, once, and can be refunded only up to that part', async () => {
      const id = await authorized();
      expect((await post(`/payments/${id}/capture`, { amount: 80 })).status).toBe(422);
      const early = (await refund(id, undefined, {})).body;
      const answers = await Promise.all(
        [1, 2, 3].map(() => post(`/payments/${id}/capture`, { amount: '50' })),
      );
      for (const { status, body } of answers) {
        expect([status, body]).toMatchObject([200, { status: 'succeeded', amount_captured: '50.0000' }]);
      }
      expect((await post(`/payments/${id}/capture`, { amount: 20 })).status).toBe(409);
      expect((await post(`/payments/${id}/cancel`)).status).toBe(409);
      expect((await refundReaches(early.id, 'succeeded')).amount).toBe('50.0000');
      expect([at.stripe.intentsOf(id), at.stripe.refundsOf(id)]).toMatchObject([
        [{ amount_received: 5000 }],
        [{ amount: 5000 }],
      ]);
      const types = (await eventsOf(id)).map(({ type }) => type);
      expect(types.slice(0, 3)).toEqual(['payment.pending', 'payment.authorized', 'payment.succeeded']);
      await settle();
      const isOpen = `due_at IS NOT NULL AND payment_id = (SELECT payment_id FROM payments WHERE ${whereId(id)})`;
      expect(await servers.database.count('payment_operations', isOpen)).toBe(0);
    });

    it('ends as Stripe has it when a capture and a cancellation race', async () => {
      const id = await authorized();
      const [capture, cancel] = await Promise.all([
        post(`/payments/${id}/capture`),
        post(`/payments/${id}/cancel`),
      ]);
      expect([capture.status, cancel.status].sort()).toEqual([200, 409]);
      expect((await get(`/payments/${id}`)).status).toBe(at.stripe.statusOf(id));
    });

    it('becomes canceled when its authorization expires, and refuses a capture that comes too late', async () => {
      const [told, untold] = [await authorized(), await authorized('pm_then_error_after')];
      at.stripe.expire(told);
      at.stripe.expire(untold);
      expect((await reaches(told, 'canceled')).status_reason).toBe('automatic');
      expect((await post(`/payments/${untold}/capture`)).body.detail).toMatch(/not made.*canceled/);
    });
  });

  describe('3-D Secure', () => {
    it('stops for the payer, and shows the secret only to a client that may act', async () => {
      const id = await needsPayer();
      const { client_secret, redirect_url } = (await get(`/payments/${id}`)).next_action;
      expect(client_secret).toBe(at.stripe.intentsOf(id)[0].client_secret);
      const day = new Date().toISOString().slice(0, 10);
      const paths = [`/payments/${id}`, `/payments/${id}/events`, '/payments', '/events?limit=1000'];
      for (const path of [...paths, `/admin/payments/export?from=${day}&to=${day}`]) {
        const { status, text } = await apps.gateway.request('GET', path, { key: SUPPORT_KEY });
        expect([path, status, text.includes(client_secret)]).toEqual([path, 200, false]);
      }

      const back = await fetch(redirect_url, { redirect: 'manual' });
      expect(back.headers.get('location')).toBe(PRESENT.return_url);
      expect((await reaches(id, 'succeeded')).next_action).toBeNull();
      expect(JSON.stringify([await eventsOf(id), log])).not.toContain(client_secret);
    });

    it('goes on to authorized, fails for good, or can be canceled', async () => {
      const [manual, refused, abandoned] = await Promise.all([
        needsPayer(MANUAL),
        needsPayer(),
        needsPayer(),
      ]);
      at.stripe.authenticate(manual);
      at.stripe.authenticate(refused, false);
      expect((await post(`/payments/${abandoned}/cancel`)).body.status).toBe('canceled');
      await reaches(manual, 'authorized');
      expect((await reaches(refused, 'failed')).status_reason).toBe('authentication_required');
      expect([at.stripe.authenticate(refused), at.stripe.authenticate(abandoned)]).toEqual([false, false]);
      await post(`/payments/${manual}/cancel`);
    });
  });

  describe('a failed payment', () => {
    it('cannot be paid with a second card after a decline', async () => {
      const id = await paid('pm_card_chargeDeclined', {}, 'failed');
      expect([at.stripe.statusOf(id), at.stripe.authenticate(id)]).toEqual(['canceled', false]);
      // The webhook of the canceled intent can fail the payment before the charge's own answer is stored.
      const chargeCall = async () =>
        (await entries(id, 'provider_call')).find(({ call }) => call === 'charge');
      expect(await until(chargeCall)).toMatchObject({
        reason: 'generic_decline',
        message: 'Your card was declined.',
        request_id: expect.stringMatching(/^req_/),
      });
    });

    it('is canceled at Stripe before an operator fails it', async () => {
      const resolve = (id: string) =>
        post(`/admin/payments/${id}/resolve`, { status: 'failed', reason: 'Gave up' });
      const open = await needsPayer();
      expect((await resolve(open)).body).toEqual({ id: open, status: 'failed' });
      expect(at.stripe.authenticate(open)).toBe(false);
    });
  });

  it('captures, refunds and cancels from the command line', async () => {
    const paybelt = (...args: string[]) =>
      runPaybelt([...args, '--url', apps.gateway.url], { ADMIN_KEYS: ADMIN_KEY });
    const [kept, dropped] = await Promise.all([authorized(), authorized()]);
    const [captured, canceled] = await Promise.all([
      paybelt('capture', kept, '--amount', '70'),
      paybelt('cancel', dropped, '--reason', 'Out of stock'),
    ]);
    expect([captured.stdout, canceled.stdout]).toEqual([
      `Payment ${kept} is succeeded: 70.0000 USD was captured\n`,
      `Payment ${dropped} is canceled\n`,
    ]);
    const refunds = await Promise.all([
      paybelt('refund', kept, '--amount', '20', '--key', 'Rückgabe №1'),
      paybelt('refund', kept, '--amount', '20.00', '--key', 'Rückgabe №1'),
      paybelt('refund', kept, '--amount', '71', '--key', 'too-much'),
    ]);
    expect(refunds.map(({ code }) => code)).toEqual([0, 0, 1]);
    expect(refunds[0].stdout).toMatch(/of 20.0000 USD is succeeded/);
    expect(at.stripe.refundsOf(kept)).toHaveLength(1);
  });
});

describe('with lost calls', () => {
  const { at, post, pay, refund, entries, authorized } = useStripe({ env: SHORT_TIMEOUT });

  it('is captured, canceled and refunded once, through lost requests, lost answers and 500s', async () => {
    const methods = [
      'pm_then_lost_request',
      'pm_then_lost_answer',
      'pm_then_error_before',
      'pm_then_error_after',
    ];
    const lives = methods.flatMap((method) => [
      authorized(method).then(async (id) => {
        expect((await post(`/payments/${id}/capture`, { amount: 60 })).body.amount_captured).toBe('60.0000');
        if (method === 'pm_then_error_before') return;
        expect((await refund(id, { amount: 10 })).body.status).toBe('succeeded');
        expect([method, at.stripe.refundsOf(id).length]).toEqual([method, 1]);
      }),
      authorized(method).then(async (id) => {
        const { body } = await post(`/payments/${id}/cancel`, { reason: 'Out of stock' });
        expect([body.status, body.status_reason, at.stripe.statusOf(id)]).toEqual([
          'canceled',
          'Out of stock',
          'canceled',
        ]);
      }),
    ]);
    await Promise.all(lives);
  });

  it('cannot be failed by an operator if it was paid', async () => {
    const lost = await pay('pm_timeout_after_charge');
    await until(() => at.stripe.chargesOf(lost));
    expect(
      (await post(`/admin/payments/${lost}/resolve`, { status: 'failed', reason: 'Gave up' })).status,
    ).toBe(409);
    expect((await entries(lost, 'status')).map(({ status }) => status)).toEqual(['pending', 'succeeded']);
  });
});

describe.each([
  ['snapshot', false],
  ['thin', true],
])('%s events', (_, thin) => {
  const { at, get, paid, reaches, refund, refundReaches, entries, eventsOf, needsPayer, untilPayment } =
    useStripe({ events: { thin }, env: NO_CHECKS });

  it('settle a payment', async () => {
    const id = await needsPayer();
    at.stripe.authenticate(id);
    await reaches(id, 'succeeded');
  });

  it("count a refund from Stripe's dashboard, and one of ours only once", async () => {
    const id = await paid('pm_card_visa');
    at.stripe.refundInDashboard(id, 5000);
    await untilPayment(id, { amount_refunded: '50.0000' });
    expect((await refund(id, { amount: 30 })).body.status).toBe('rejected');
    expect((await refund(id, { reason: 'Returned' })).body.amount).toBe('28.4000');
    await until(async () => (await entries(id, 'webhook')).length === 3);
    expect((await get(`/payments/${id}`)).amount_refunded).toBe('78.4000');
    expect(at.stripe.refundsOf(id)[1].metadata.paybelt_reason).toBe('Returned');
  });

  it('give the money of a refund that fails late back to the payment', async () => {
    const id = await paid('pm_card_refundFail');
    const { body } = await refund(id);
    expect((await refundReaches(body.id, 'failed')).status_reason).toBe('expired_or_canceled_card');
    expect((await get(`/payments/${id}`)).amount_refunded).toBe('0.0000');
  });

  it('show a dispute, which leaves the status alone', async () => {
    const id = await paid('pm_card_createDispute');
    await untilPayment(id, {
      dispute: { status: 'needs_response', amount: '78.4000', reason: 'fraudulent' },
    });
    expect((await refund(id)).body).toMatchObject({
      status: 'rejected',
      status_reason: 'nothing_left_to_refund',
    });
    at.stripe.dispute(id, 'lost');
    await untilPayment(id, { status: 'succeeded', dispute: { status: 'lost' } });
    const disputes = (await eventsOf(id)).filter(({ type }) => type === 'payment.disputed');
    expect(disputes.map(({ data }) => data.dispute.status)).toEqual(['needs_response', 'lost']);
  });
});

describe('as days pass', () => {
  const { at, inspector, post, get, pay, paid, reaches, refund, refundReaches, entries, needsPayer } =
    useStripe({ each: true });

  /** A check that ran across the jump would count its next delay from the new time, so none may be running. */
  async function passDays(days: number) {
    const charges = chargesQueue('stripe');
    await inspector().pause(charges);
    await until(async () => (await inspector().stats(charges)).active === 0);
    await inspector().advanceClock(days * DAY);
    await inspector().resume(charges);
  }

  it('keeps a refund under its one key while Stripe replays a 500, and then asks for review', async () => {
    const id = await paid('pm_then_error_before');
    const { body } = await refund(id, { amount: 10 }, {});
    await until(
      async () => (await entries(id, 'provider_call')).filter(({ call }) => call === 'refund').length >= 2,
    );
    await passDays(1);
    await refundReaches(body.id, 'needs_review');
    expect(at.stripe.refundsOf(id)).toEqual([]);
    expect((await refund(id, undefined, {})).status).toBe(202);
    await until(async () => (await get(`/payments/${id}/refunds`)).data[1]?.amount === '68.4000');

    expect((await post(`/admin/refunds/${body.id}/recheck`)).body.answer.outcome).toBe('never_received');
    const resolve = (status: string) => post(`/admin/refunds/${body.id}/resolve`, { status, reason: status });
    expect((await resolve('succeeded')).status).toBe(200);
    expect((await get(`/payments/${id}`)).amount_refunded).toBe('10.0000');
    expect((await resolve('failed')).status).toBe(200);
    expect((await get(`/payments/${id}`)).amount_refunded).toBe('0.0000');
  });

  it('waits for a bank debit, and cancels a payment whose payer has left', async () => {
    const [debit, left] = [await pay('pm_processing_forever'), await needsPayer()];
    await until(async () => (await entries(debit, 'provider_call')).length > 0);
    await passDays(10);
    expect((await reaches(left, 'canceled')).status_reason).toBe('expired');
    await inspector().untilIdle(chargesQueue('stripe'));
    expect([(await get(`/payments/${debit}`)).status, at.stripe.statusOf(left)]).toEqual([
      'pending',
      'canceled',
    ]);
    await passDays(21);
    await reaches(debit, 'needs_review');
  });
});
