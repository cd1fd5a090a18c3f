import type { Simulator } from '../../apps/cli/src/simulator/simulator.js';
import type { TestDatabase } from './database.js';
import { WRONG_TOTALS } from './payments.js';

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

/** Compares every row with what the simulator did. Each count in `wrongs` must be zero. */
export async function compareBooks(database: TestDatabase, simulator: Simulator) {
  const payments = await database.query(
    `SELECT CONCAT('pay_', LOWER(HEX(id))) AS id, status, amount_refunded * 100 AS refunded,
       IF(status = 'succeeded', COALESCE(amount_captured, amount), 0) * 100 AS captured FROM payments`,
  );
  const operations = await database.query('SELECT id, kind, status FROM payment_operations');
  const done = (kind: string, status = 'succeeded') =>
    operations.filter((row) => row.kind === kind && row.status === status);
  const refunds = payments.flatMap(({ id }) => simulator.refundsOf(id));
  const paidOut = refunds.flatMap(({ metadata }) => metadata.paybelt_refund_id ?? []);
  const isPaidOut = new Set(paidOut);
  const count = (isWrong: (payment: Record<string, any>) => boolean) => payments.filter(isWrong).length;
  return {
    counts: {
      payments: payments.length,
      charges: sum(payments.map(({ id }) => simulator.chargesOf(id))),
      captures: done('capture').length,
      cancellations: count(({ status }) => status === 'canceled'),
      refunds: refunds.length,
      refundsRejected: done('refund', 'rejected').length,
    },
    wrongs: {
      chargedTwice: count(({ id }) => simulator.chargesOf(id) > 1),
      wrongStatus: count(
        ({ id, status }) => !AT_STRIPE[status] || AT_STRIPE[status] !== simulator.statusOf(id),
      ),
      wrongCapture: count(
        ({ id, captured }) =>
          Number(captured) !== sum(simulator.intentsOf(id).map((intent) => intent.amount_received)),
      ),
      refundedTwice: paidOut.length - isPaidOut.size,
      wrongRefund:
        count(
          ({ id, refunded }) => Number(refunded) !== sum(simulator.refundsOf(id).map(({ amount }) => amount)),
        ) +
        operations.filter(
          ({ id, kind, status }) => kind === 'refund' && (status === 'succeeded') !== isPaidOut.has(id),
        ).length,
      refundedTooMuch: count(({ refunded, captured }) => Number(refunded) > Number(captured)),
      leftOpen: await database.count('payment_operations', LEFT_OPEN),
      wrongTotals: (await database.query(WRONG_TOTALS)).length,
    },
  };
}
