import type { PayPalSimulator } from '../../apps/cli/src/simulator/paypal-simulator.js';
import type { Simulator } from '../../apps/cli/src/simulator/simulator.js';
import type { TestDatabase } from './database.js';
import { WRONG_TOTALS } from './payments.js';
import { atPayPal, atStripe } from './provider-books.js';

/** The intent's status that goes with each final status of a payment. */
const AT_STRIPE: Record<string, string> = {
  succeeded: 'succeeded',
  failed: 'canceled',
  canceled: 'canceled',
};

/** A refund whose 500 Stripe replays under its key must never be sent under another, so it waits for review. */
export const LEFT_OPEN = `kind <> 'charge' AND status IN ('queued', 'pending', 'needs_review') AND NOT (kind = 'refund'
  AND started_at IS NOT NULL AND payment_id IN (SELECT payment_id FROM payments WHERE payment_method = 'pm_then_error_before'))`;

const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);

/** Compares every row with what the simulators did. Each count in `wrongs` must be zero. */
export async function compareBooks(database: TestDatabase, stripe: Simulator, paypal: PayPalSimulator) {
  const rows = await database.query(
    `SELECT CONCAT('pay_', LOWER(HEX(id))) AS id, provider, status, amount_refunded * 100 AS refunded,
       IF(status = 'succeeded', COALESCE(amount_captured, amount), 0) * 100 AS captured FROM payments`,
  );
  const payments = rows.map(({ id, provider, status, refunded, captured }) => ({
    ...{ provider, status, refunded: Number(refunded), captured: Number(captured) },
    ...(provider === 'stripe' ? atStripe(stripe, id) : atPayPal(paypal, id)),
    agrees:
      provider === 'stripe'
        ? status in AT_STRIPE && AT_STRIPE[status] === stripe.statusOf(id)
        : status === (paypal.chargesOf(id) > 0 ? 'succeeded' : 'canceled'),
  }));
  const operations = await database.query('SELECT id, kind, status FROM payment_operations');
  const done = (kind: string, status = 'succeeded') =>
    operations.filter((row) => row.kind === kind && row.status === status).length;
  const paidOut = payments.flatMap(({ refunds }) => refunds.map(({ id }) => id));
  const isPaidOut = new Set(paidOut);
  const count = (isSo: (payment: (typeof payments)[0]) => boolean) => payments.filter(isSo).length;
  return {
    counts: {
      payments: payments.length,
      atPaypal: count(({ provider }) => provider === 'paypal'),
      charges: sum(payments.map(({ charges }) => charges.length)),
      completions: done('complete'),
      completionsDeclined: done('complete', 'failed'),
      captures: done('capture'),
      cancellations: count(({ status }) => status === 'canceled'),
      refunds: paidOut.length,
      refundsRejected: done('refund', 'rejected'),
    },
    wrongs: {
      chargedTwice: count(({ charges }) => charges.length > 1),
      wrongStatus: count(({ agrees, isOpen }) => !agrees || isOpen),
      wrongCapture: count(({ charges, captured }) => captured !== sum(charges)),
      refundedTwice: paidOut.length - isPaidOut.size,
      wrongRefund:
        count(({ refunds, refunded }) => refunded !== sum(refunds.map(({ amount }) => amount))) +
        operations.filter(
          ({ id, kind, status }) => kind === 'refund' && (status === 'succeeded') !== isPaidOut.has(id),
        ).length,
      refundedTooMuch: count(({ refunded, captured }) => refunded > captured),
      leftOpen: await database.count('payment_operations', LEFT_OPEN),
      wrongTotals: (await database.query(WRONG_TOTALS)).length,
    },
  };
}
