import type { OperationMessage } from '#topology';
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
  undecidedOperation,
} from '../state/payment-state.js';

// What a provider's word does to a payment and its operations, whether it came as an answer or by webhook.

export interface Outcome extends Pick<
  ProviderAnswer,
  'providerId' | 'reason' | 'nextAction' | 'amountCaptured' | 'data' | 'savedPaymentMethod' | 'movedAt'
> {
  status: CallEntry['outcome'];
  /** The provider said "too many requests", in an answer or in an error. */
  wasLimited?: boolean;
  /** Set if the return page asked for this check. */
  refresh?: OperationMessage['refresh'];
}

/** Moves the payment if the table of transitions allows it, and ends the operations that this affects. */
export function movePayment(change: PaymentChange, move: StatusMove): void {
  if (!canMove(change.payment.status, move.status)) return;
  change.setStatus(move);
  const { status, reason } = move;
  const isOver = ['succeeded', 'failed', 'canceled'].includes(status);
  const [complete, capture, cancel] = (['complete', 'capture', 'cancel'] as const).map((kind) =>
    undecidedOperation(change, kind),
  );
  if (complete && (isOver || status === 'authorized')) {
    change.setOperationStatus(complete, status === 'succeeded' || !isOver ? 'succeeded' : 'failed', reason);
  }
  if (capture && isOver)
    change.setOperationStatus(capture, status === 'succeeded' ? 'succeeded' : 'failed', reason);
  if (cancel && status === 'succeeded') refuseCancellation(change, cancel, 'the payment has succeeded');
}

export function applyChargeOutcome(change: PaymentChange, outcome: Outcome, by: StatusEntry['by']): void {
  const { payment } = change;
  const { status, reason } = outcome;
  keepProviderFacts(change, outcome);
  const cancellation = pendingOperation(change, 'cancel');
  const completion = undecidedOperation(change, 'complete');
  switch (status) {
    case 'succeeded':
      if (canMove(payment.status, status)) payment.amount_captured = partialAmount(change, outcome);
      else if (cancellation) refuseCancellation(change, cancellation, 'the provider says that it succeeded');
      return movePayment(change, { status, by, reason });
    case 'failed':
    case 'canceled':
      if (cancellation) {
        applyCancellation(change, cancellation);
        change.setOperationStatus(cancellation, 'succeeded');
      } else if (status === 'failed' || !completion?.started_at) {
        // A provider may forget an order that a completion has paid, so after the mark "canceled" proves nothing.
        movePayment(change, { status, by, reason });
      }
      return;
    case 'authorized':
      // A capture whose outcome is unknown may still arrive, and leaving the review would admit a second one.
      if (operationInReview(change, 'capture')) return;
      return movePayment(change, { status, by });
    case 'approved':
      return startCompletion(change, outcome);
    case 'requires_action':
      // Without a return_url no payer is present, so the payment only goes on being checked.
      if (completion || (payment.return_url ?? payment.checkout) === null) return;
      return waitForPayer(change, outcome, by);
    case 'processing':
      if (payment.status === 'requires_action') movePayment(change, { status: 'pending', by });
  }
}

function keepProviderFacts(change: PaymentChange, outcome: Outcome): void {
  const { payment } = change;
  const { providerId, data, savedPaymentMethod, movedAt } = outcome;
  change.movedAt = timeOf(movedAt);
  change.offerProviderId(providerId);
  if (data && Object.keys(data).some((key) => !Object.hasOwn(payment.provider_data ?? {}, key))) {
    payment.provider_data = { ...data, ...payment.provider_data };
  }
  if (savedPaymentMethod && payment.redacted_at === null) payment.saved_payment_method ??= savedPaymentMethod;
}

function waitForPayer(change: PaymentChange, { nextAction }: Outcome, by: StatusEntry['by']): void {
  const { payment } = change;
  const isNews = canMove(payment.status, 'requires_action');
  if (isNews || (payment.status === 'requires_action' && nextAction)) {
    const { clientSecret = '', redirectUrl, data } = nextAction ?? {};
    payment.next_action = { client_secret: clientSecret, redirect_url: redirectUrl, data };
  }
  movePayment(change, { status: 'requires_action', by });
}

/** A completion and a cancellation are never open together, and a payment that has ended is never completed. */
export function startCompletion(change: PaymentChange, { refresh }: Outcome): void {
  const { payment_id, status } = change.payment;
  if (status !== 'pending' && status !== 'requires_action') return;
  if (pendingOperation(change, 'cancel') || undecidedOperation(change, 'complete')) return;
  movePayment(change, { status: 'pending', by: 'provider', client: refresh?.client });
  const completion = newOperation({
    payment_id,
    id: newOperationId('complete'),
    kind: 'complete',
    client: refresh?.client,
    // The details may have been on their way while the payer was erased.
    metadata: change.payment.redacted_at ? null : (refresh?.details as Operation['metadata']),
    created_at: change.at,
  });
  change.setOperationStatus(completion, 'pending');
}

/** Undefined for a text that is no time. */
export function timeOf(text: string | undefined): Date | undefined {
  return text === undefined || Number.isNaN(Date.parse(text)) ? undefined : new Date(text);
}

export function applyRefundOutcome(change: PaymentChange, known: Operation, outcome: Outcome): void {
  const refund = change.save(known, { provider_id: known.provider_id ?? outcome.providerId ?? null });
  const { status, reason } = outcome;
  change.movedAt = timeOf(outcome.movedAt);
  if ((status !== 'succeeded' && status !== 'failed') || status === refund.status) return;
  // A refund can fail days after it succeeded. It never succeeds after the provider said that it failed.
  if (isLive(refund) || refund.operator !== null) {
    change.setOperationStatus(change.save(refund, { operator: null }), status, reason);
  }
}

export function startCancellation(
  change: PaymentChange,
  fields: Pick<Operation, 'reason'> & Partial<Pick<Operation, 'id' | 'client' | 'operator'>>,
): Operation {
  const { payment_id } = change.payment;
  const id = newOperationId('cancel');
  const cancellation = newOperation({ payment_id, id, kind: 'cancel', created_at: change.at, ...fields });
  return change.setOperationStatus(cancellation, 'pending');
}

/** Gives the payment the status that the cancellation was for. The cancellation itself stays open. */
export function applyCancellation(change: PaymentChange, { operator, client, reason }: Operation): void {
  const details = { reason: reason ?? undefined, client: client ?? undefined };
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
  const { operator, client } = cancellation;
  if (operator === null) return;
  change.addEntry({
    type: 'resolution_refused',
    status: 'failed',
    reason,
    client: client ?? undefined,
    operator,
  });
}

/** Null stands for the payment's whole amount. */
function partialAmount({ payment, operations }: PaymentChange, { amountCaptured }: Outcome): string | null {
  const capture = operations.findLast((operation) => operation.kind === 'capture' && isLive(operation));
  const amount = amountCaptured ?? capture?.amount ?? payment.amount!;
  return toTenThousandths(amount) < toTenThousandths(payment.amount!) ? amount : null;
}
