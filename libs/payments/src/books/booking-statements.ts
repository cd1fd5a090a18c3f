import { insertSql } from '#platform';
import { disputesOf } from '../model/disputes.js';
import { HAS_DATE } from '../model/payment-sql.js';
import { partialCaptureStatements } from '../reading/search-index/partial-captures.js';
import { TotalsChange } from '../totals/totals-change.js';
import { bookMovements, storeFirstMovementsSql } from './booking.js';
import { DisputeRow } from './entities.js';
import { type BookedChange, movementsOf } from './movements-of-change.js';

/** The statements that keep the books in step with these changes. They lock shared rows, so they come late. */
export function bookingStatements(changes: readonly BookedChange[]): string[] {
  const captured = changes.filter(
    ({ before, payment }) => payment.amount_captured !== before.payment.amount_captured,
  );
  return [
    ...partialCaptureStatements(captured.map(({ payment }) => payment)),
    ...disputeStatements(changes),
    ...keepFirstMovements(changes),
    ...totalsOf(changes).statements(),
    ...bookMovements(changes.flatMap(movementsOf)),
  ];
}

function disputeStatements(changes: readonly BookedChange[]): string[] {
  const rows = changes.flatMap(({ events }) =>
    events
      .filter(({ type }) => type === 'payment.disputed')
      .flatMap(({ payment, at }) =>
        disputesOf(payment).map(({ provider_id, status }) => ({
          payment_id: payment.payment_id,
          provider_id,
          sequence: payment.revision,
          status: status.slice(0, 255),
          opened_at: at,
        })),
      ),
  );
  return rows.length > 0
    ? [`${insertSql(DisputeRow, rows)} ON DUPLICATE KEY UPDATE status = VALUES(status)`]
    : [];
}

/** A payment's row stands for its first movement only while it is `recorded`. */
function keepFirstMovements(changes: readonly BookedChange[]): string[] {
  const rows = changes.flatMap(({ before, payment }) =>
    before.payment.status === 'recorded' && payment.status !== 'recorded' ? payment.payment_id : [],
  );
  if (rows.length === 0) return [];
  return [storeFirstMovementsSql('payment_date', `payment_id IN (${rows.join()}) AND ${HAS_DATE}`)];
}

function totalsOf(changes: readonly BookedChange[]): TotalsChange {
  const totals = new TotalsChange();
  for (const { before, payment, operations } of changes) {
    if (
      payment.status !== before.payment.status ||
      payment.amount_captured !== before.payment.amount_captured
    ) {
      totals.countPayment(before.payment, -1);
      totals.countPayment(payment, 1);
    }
    // What has not changed cancels out, and costs no statement.
    for (const [refunds, sign] of [
      [before.operations, -1],
      [operations, 1],
    ] as const) {
      for (const { kind, status, amount, created_at } of refunds) {
        if (kind === 'refund' && status === 'succeeded')
          totals.countRefund(payment, amount!, created_at, sign);
      }
    }
  }
  return totals;
}
