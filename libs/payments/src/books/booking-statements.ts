import type { NewEvent } from '../events/event-log.js';
import type { Operation } from '../model/operation.entity.js';
import type { Payment } from '../model/payment.entity.js';
import { partialCaptureStatements } from '../reading/search-index/partial-captures.js';
import { TotalsChange } from '../totals/totals-change.js';

interface State {
  payment: Payment;
  operations: readonly Operation[];
}

/** What the books need to know of a change of one payment. */
export interface BookedChange extends State {
  before: State;
  /** `movedAt` is when the money moved, if the provider has said so. */
  events: readonly (NewEvent & { movedAt?: Date })[];
}

/** The statements that keep the books in step with these changes. They lock shared rows, so they come late. */
export function bookingStatements(changes: readonly BookedChange[]): string[] {
  const totals = new TotalsChange();
  for (const { before, payment, operations } of changes) {
    if (
      payment.status !== before.payment.status ||
      payment.amount_captured !== before.payment.amount_captured
    ) {
      totals.countPayment(before.payment, -1);
      totals.countPayment(payment, 1);
    }
    for (const { id, kind, status, amount, created_at } of operations) {
      if (kind !== 'refund') continue;
      const wasPaid = before.operations.some((known) => known.id === id && known.status === 'succeeded');
      if (wasPaid === (status === 'succeeded')) continue;
      totals.countRefund(payment, amount!, created_at, wasPaid ? -1 : 1);
    }
  }
  const captured = changes.filter(
    ({ before, payment }) => payment.amount_captured !== before.payment.amount_captured,
  );
  return [...partialCaptureStatements(captured.map(({ payment }) => payment)), ...totals.statements()];
}
