import type { ClientRequest } from '#topology';
import { currencyDecimals, fromTenThousandths, toMinorUnits, toTenThousandths } from '../../model/money.js';
import type { PaymentProvider } from '../../model/provider.js';
import { KEY_REUSED } from '../../model/new-payment.js';
import type { Payment } from '../../model/payment.entity.js';
import { isUndecided } from '../../model/transitions.js';
import { haveSameKey } from '../state/operation-id.js';
import type { Operation } from '../../model/operation.entity.js';
import type { PaymentChange } from '../state/payment-change.js';
import {
  isLive,
  newOperation,
  type PaymentState,
  pendingOperation,
  refundsOf,
  unrefunded,
} from '../state/payment-state.js';

// Whether a capture, a cancellation or a refund may go ahead. The gateway asks too, to refuse what it can early.

const MOST_REFUNDS = 1000;

type Asked = Pick<ClientRequest, 'type' | 'amount'>;

/** What never changes about a payment. Only a capture is compared with its amount. */
export type PaymentTerms = Pick<Payment, 'provider' | 'currency'> & Partial<Pick<Payment, 'amount'>>;

export interface Obstacle {
  /** The `status_reason` of the rejected operation. */
  code: string;
  detail: string;
}

/** The obstacle of an operation that has to wait for its payment's outcome. */
export const NOT_YET: Obstacle = { code: 'not_yet', detail: 'The payment has no outcome yet' };

/** How many decimals an amount may have to be sent to the provider. */
function allowedDecimals(currency: string, provider: PaymentProvider | undefined): number {
  return Math.min(currencyDecimals(currency)!, provider?.decimals?.(currency) ?? Infinity);
}

export function decimalsProblem(
  amount: string,
  currency: string,
  provider?: PaymentProvider,
): string | undefined {
  const decimals = allowedDecimals(currency, provider);
  if (toMinorUnits(amount, decimals) !== undefined) return undefined;
  return `must have ${decimals ? `at most ${decimals}` : 'no'} decimals in ${currency}`;
}

/** Why the request can never be carried out, whatever becomes of the payment. */
export function permanentObstacle(
  { type, amount }: Asked,
  payment: PaymentTerms,
  provider: PaymentProvider | undefined,
): Obstacle | undefined {
  if (payment.provider === null) return undefined;
  if (provider && !provider[type]) {
    return { code: `provider_cannot_${type}`, detail: `The provider ${provider.name} has no ${type}()` };
  }
  const problem = amount && decimalsProblem(amount, payment.currency!, provider);
  if (problem) return { code: 'amount_not_expressible', detail: `amount ${problem}` };
  if (type === 'capture' && amount && toTenThousandths(amount) > toTenThousandths(payment.amount!)) {
    return {
      code: 'amount_too_large',
      detail: `amount must be at most the ${payment.amount} that was authorized`,
    };
  }
  return undefined;
}

/** Why the request cannot be carried out in the payment's present state. */
export function presentObstacle({ type, amount }: Asked, state: PaymentState): Obstacle | undefined {
  const { status } = state.payment;
  const wrongStatus = { code: `payment_${status}`, detail: `A payment that is ${status} allows no ${type}` };
  const running = pendingOperation(state, 'cancel') ?? pendingOperation(state, 'capture');

  if (type === 'refund') {
    if (isUndecided(status) || (status === 'succeeded' && running)) return NOT_YET;
    if (status !== 'succeeded' && status !== 'recorded') return wrongStatus;
    const left = unrefunded(state, isLive);
    if (left <= 0n) return { code: 'nothing_left_to_refund', detail: 'Nothing is left to refund' };
    const isTooLarge = amount !== undefined && toTenThousandths(amount) > left;
    return isTooLarge
      ? { code: 'amount_too_large', detail: 'amount is more than is left to refund' }
      : undefined;
  }
  if (status === 'pending' || (type === 'capture' && status === 'requires_action')) return NOT_YET;
  const allowed = type === 'capture' ? ['authorized'] : ['authorized', 'requires_action', 'recorded'];
  if (!allowed.includes(status)) return wrongStatus;
  if (running) return { code: `${running.kind}_in_progress`, detail: `A ${running.kind} is in progress` };
  if (refundsOf(state).some(isLive))
    return { code: 'payment_has_refunds', detail: 'The payment has refunds' };
  return undefined;
}

/** A payment is captured or canceled once, so asking for the same again is a retry and needs no key. */
export function repeatedOperation(
  { type, amount }: Asked,
  { payment, operations }: PaymentState,
): Operation | undefined {
  return operations.find(
    (earlier) =>
      earlier.kind === type &&
      (isLive(earlier) || earlier.status === 'queued') &&
      (type === 'cancel'
        ? earlier.operator === null && earlier.status !== 'needs_review'
        : (earlier.amount ?? payment.amount) === (amount ?? payment.amount)),
  );
}

/** The earlier refund that holds this one's idempotency key. */
function keyHolder(refundId: string, state: PaymentState): Operation | undefined {
  return refundsOf(state).find(
    ({ id, status_reason }) => haveSameKey(id, refundId) && status_reason !== KEY_REUSED,
  );
}

export function operationOf(request: ClientRequest, payment_id: string, created_at: Date): Operation {
  const { id, type: kind, client, amount = null, reason = null, metadata = null } = request;
  return newOperation({ payment_id, id, kind, client, amount, reason, metadata, created_at });
}

/** Stores a request as an operation, unless it is stored already. */
export function receive(
  change: PaymentChange,
  request: ClientRequest,
  provider: PaymentProvider | undefined,
  acceptedAt: Date,
): void {
  const isRefund = request.type === 'refund';
  if (
    change.operations.some(({ id }) => id === request.id) ||
    (!isRefund && repeatedOperation(request, change))
  )
    return;
  const operation = operationOf(request, change.payment.payment_id, acceptedAt);
  let rejection = permanentObstacle(request, change.payment, provider)?.code;
  if (isRefund && keyHolder(request.id, change)) rejection = KEY_REUSED;
  else if (change.operations.length > MOST_REFUNDS) rejection = 'too_many_refunds';

  if (rejection) change.setOperationStatus(operation, 'rejected', rejection);
  else if (!admit(change, operation)) change.setOperationStatus(operation, 'queued');
}

/** Starts or rejects the operations that were waiting, oldest first, as far as the payment's state allows. */
export function startWaitingOperations(change: PaymentChange): void {
  // Starting one can start others, so each is looked at only when the loop reaches it.
  for (let index = 0; index < change.operations.length; index++) {
    if (change.operations[index].status === 'queued') admit(change, change.operations[index]);
  }
}

/** False if the operation has to wait. */
function admit(change: PaymentChange, queued: Operation): boolean {
  const type = queued.kind as Asked['type'];
  const obstacle = presentObstacle({ type, amount: queued.amount ?? undefined }, change);
  if (obstacle === NOT_YET) return false;
  if (obstacle) {
    change.setOperationStatus(queued, 'rejected', obstacle.code);
    return true;
  }
  const { payment } = change;
  const whole = type === 'refund' ? fromTenThousandths(unrefunded(change, isLive)) : payment.amount;
  const operation = change.save(queued, { amount: type === 'cancel' ? null : (queued.amount ?? whole) });
  // A recorded payment has no provider to ask.
  change.setOperationStatus(operation, payment.provider === null ? 'succeeded' : 'pending');
  if (type === 'cancel' && payment.provider === null) {
    change.setStatus({ status: 'canceled', by: 'client', reason: operation.reason ?? undefined });
  }
  return true;
}
