import { toTenThousandths } from '../../model/money.js';
import type { ProviderAnswer } from '../../model/provider.js';
import type { CallEntry, StatusEntry } from '../../model/timeline.js';
import { canMove } from '../../model/transitions.js';
import { newOperationId } from '../state/operation-id.js';
import type { Operation } from '../../model/operation.entity.js';
import type { PaymentChange, StatusMove } from '../state/payment-change.js';
import {
  isLive,
  newOperation,
  operationInReview,
  pendingOperation,
  refundsOf,
} from '../state/payment-state.js';

// What a provider's word does to a payment and its operations, whether it came as an answer or by webhook.

export interface Outcome extends Pick<
  ProviderAnswer,
  'providerId' | 'reason' | 'nextAction' | 'amountCaptured'
> {
  status: CallEntry['outcome'];
  /** The provider said "too many requests", in an answer or in an error. */
  wasLimited?: boolean;
}

/** Moves the payment if the table of transitions allows it, and ends the operations that this affects. */
export function movePayment(change: PaymentChange, move: StatusMove): void {
  if (!canMove(change.payment.status, move.status)) return;
  change.setStatus(move);
  const isOver = ['succeeded', 'failed', 'canceled'].includes(move.status);
  for (const operation of [...change.operations]) {
    if (!isOver || (operation.status !== 'pending' && operation.status !== 'needs_review')) continue;
    if (operation.kind === 'capture') {
      change.setOperationStatus(operation, move.status === 'succeeded' ? 'succeeded' : 'failed', move.reason);
    } else if (operation.kind === 'cancel' && move.status === 'succeeded') {
      refuseCancellation(change, operation, 'the payment has succeeded');
    }
  }
}

export function applyChargeOutcome(change: PaymentChange, outcome: Outcome, by: StatusEntry['by']): void {
  const { payment } = change;
  const { status, reason } = outcome;
  change.offerProviderId(outcome.providerId);
  const cancellation = pendingOperation(change, 'cancel');
  switch (status) {
    case 'succeeded':
      if (canMove(payment.status, status)) payment.amount_captured = partialAmount(change, outcome);
      else if (cancellation) refuseCancellation(change, cancellation, 'the provider says that it succeeded');
      return movePayment(change, { status, by, reason });
    case 'failed':
    case 'canceled':
      if (!cancellation) return movePayment(change, { status, by, reason });
      applyCancellation(change, cancellation);
      change.setOperationStatus(cancellation, 'succeeded');
      return;
    case 'authorized':
      // A capture whose outcome is unknown may still arrive, and leaving the review would admit a second one.
      if (operationInReview(change, 'capture')) return;
      return movePayment(change, { status, by });
    case 'requires_action': {
      // Without a return_url no payer is present, so the payment only goes on being checked.
      if (payment.return_url === null || !canMove(payment.status, status)) return;
      const { clientSecret = '', redirectUrl } = outcome.nextAction ?? {};
      payment.next_action = { client_secret: clientSecret, redirect_url: redirectUrl };
      return movePayment(change, { status, by });
    }
    case 'processing':
      if (payment.status === 'requires_action') movePayment(change, { status: 'pending', by });
  }
}

export function applyRefundOutcome(change: PaymentChange, known: Operation, outcome: Outcome): void {
  const refund = change.save(known, { provider_id: known.provider_id ?? outcome.providerId ?? null });
  const { status, reason } = outcome;
  if ((status !== 'succeeded' && status !== 'failed') || status === refund.status) return;
  // A refund can fail days after it succeeded. It never succeeds after the provider said that it failed.
  if (isLive(refund) || refund.operator !== null) {
    change.setOperationStatus(change.save(refund, { operator: null }), status, reason);
  }
}

export function startCancellation(
  change: PaymentChange,
  reason: string,
  operator: string | null = null,
): Operation {
  const { payment_id } = change.payment;
  const id = newOperationId('cancel');
  const cancellation = newOperation({
    payment_id,
    id,
    kind: 'cancel',
    reason,
    operator,
    created_at: change.at,
  });
  return change.setOperationStatus(cancellation, 'pending');
}

/** Gives the payment the status that the cancellation was for. The cancellation itself stays open. */
export function applyCancellation(change: PaymentChange, { operator, client, reason }: Operation): void {
  const details = { reason: reason ?? undefined };
  if (operator === null) {
    return movePayment(change, { status: 'canceled', by: client ? 'client' : 'deadline', ...details });
  }
  const move: StatusMove = { status: 'failed', by: 'operator', operator, ...details };
  // A success ends every cancellation, so one that is open beside a success is the correction of a mistake.
  if (change.payment.status !== 'succeeded') return movePayment(change, move);
  if (!refundsOf(change).some(isLive)) change.setStatus(move);
}

export function refuseCancellation(change: PaymentChange, cancellation: Operation, reason: string): void {
  change.setOperationStatus(cancellation, 'failed', reason);
  const { operator } = cancellation;
  if (operator !== null) change.addEntry({ type: 'resolution_refused', status: 'failed', reason, operator });
}

/** Null stands for the payment's whole amount. */
function partialAmount({ payment, operations }: PaymentChange, { amountCaptured }: Outcome): string | null {
  const capture = operations.findLast((operation) => operation.kind === 'capture' && isLive(operation));
  const amount = amountCaptured ?? capture?.amount ?? payment.amount!;
  return toTenThousandths(amount) < toTenThousandths(payment.amount!) ? amount : null;
}
