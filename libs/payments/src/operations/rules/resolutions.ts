import type { ChargeRetry, PaymentResolution, RefundResolution } from '#topology';
import { toTenThousandths } from '../../model/money.js';
import { canMove, isUndecided, OPEN_STATUSES } from '../../model/transitions.js';
import type { Operation } from '../../model/operation.entity.js';
import type { PaymentChange } from '../state/payment-change.js';
import {
  findOperation,
  isLive,
  operationInReview,
  type PaymentState,
  pendingOperation,
  refundsOf,
  unrefunded,
} from '../state/payment-state.js';
import { applyCancellation, movePayment, startCancellation } from './outcomes.js';

// An operator's decisions. Each is checked by the gateway and again when it is applied, since it may lose a race.
// One that is refused then goes on the timeline.

/** `from` is `succeeded` only for the correction of a success that an operator gave. */
export function resolutionProblem(
  state: PaymentState,
  { status, from }: PaymentResolution,
): string | undefined {
  const { status: current, provider } = state.payment;
  if (provider === null) return 'the payment has no provider';
  if (current === status) return `the payment is ${current} already`;
  if (from !== undefined && from !== current && !isUndecided(current))
    return `the payment became ${current} first`;
  if (current === 'succeeded' && from === 'succeeded') {
    return refundsOf(state).some(isLive) ? 'the payment has refunds' : undefined;
  }
  if (!canMove(current, status)) return `a payment that is ${current} cannot become ${status}`;
  if (status === 'failed' && pendingOperation(state, 'complete')) return 'the payment is being completed';
  const isBeingCanceled = isUndecided(current) && pendingOperation(state, 'cancel');
  return status === 'succeeded' && isBeingCanceled ? 'the payment is being canceled' : undefined;
}

export function resolvePayment(change: PaymentChange, resolution: PaymentResolution): void {
  const { status, reason, client, operator, force } = resolution;
  // Its message has been delivered before.
  if (change.payment.status === status && change.payment.status_reason === reason) return;
  const problem = resolutionProblem(change, resolution);
  if (problem)
    return change.addEntry({ type: 'resolution_refused', status, reason: problem, client, operator });
  if (status === 'succeeded') {
    const capture = change.operations.findLast(
      (operation) => operation.kind === 'capture' && isLive(operation),
    );
    change.payment.amount_captured = capture?.amount ?? null;
    return movePayment(change, { status, by: 'operator', reason, client, operator });
  }
  // A payment has failed only once it can no longer be paid, so it is canceled at the provider first.
  const running = pendingOperation(change, 'cancel');
  const cancellation = running
    ? change.setOperationStatus(
        change.save(running, { operator, client: client ?? running.client }),
        'pending',
        reason,
      )
    : startCancellation(change, { reason, client, operator });
  if (force) applyCancellation(change, { ...cancellation, reason });
}

export function retryProblem(state: PaymentState): string | undefined {
  const { status } = state.payment;
  if (status !== 'needs_review') return `a payment that is ${status} cannot be sent again`;
  const isPastCharging = state.operations.some(({ kind }) => kind === 'capture' || kind === 'cancel');
  return isPastCharging && !operationInReview(state, 'capture')
    ? 'a capture or a cancellation has been asked for'
    : undefined;
}

/** Makes the operation that needs review unsent again. The runner asks the provider first, and sends it only if it never arrived. */
export function retryPayment(change: PaymentChange, { client, operator }: ChargeRetry): void {
  if (OPEN_STATUSES.includes(change.payment.status)) return;
  const problem = retryProblem(change);
  if (problem)
    return change.addEntry({
      type: 'resolution_refused',
      status: 'pending',
      reason: problem,
      client,
      operator,
    });
  const capture = operationInReview(change, 'capture');
  const operation = capture ?? operationInReview(change, 'complete') ?? operationInReview(change, 'charge')!;
  change.setStartedAt(change.save(operation, { doubt: 'resent', acknowledged_at: change.at }), null);
  change.setStatus({ status: capture ? 'authorized' : 'pending', by: 'operator', client, operator });
  if (operation.kind !== 'charge') change.setOperationStatus(operation, 'pending', undefined, client);
}

export function refundResolutionProblem(
  state: PaymentState,
  refund: Operation,
  status: RefundResolution['status'],
): string | undefined {
  const isCorrection = refund.operator !== null && refund.status !== status;
  if (refund.status !== 'needs_review' && !isCorrection) {
    return `a refund that is ${refund.status} cannot become ${status}`;
  }
  const left = unrefunded(state, (other) => other.id !== refund.id && isLive(other));
  return status === 'succeeded' && toTenThousandths(refund.amount!) > left
    ? 'the refunds would add up to more than was captured'
    : undefined;
}

export function resolveRefund(
  change: PaymentChange,
  { id, status, reason, client, operator }: RefundResolution,
): void {
  const refund = findOperation(change, id)!;
  if (refund.status === status && refund.status_reason === reason) return;
  const problem = refundResolutionProblem(change, refund, status);
  if (problem) change.addEntry({ type: 'resolution_refused', id, status, reason: problem, client, operator });
  else change.setOperationStatus(change.save(refund, { operator }), status, reason, client);
}
