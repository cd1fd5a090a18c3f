import type { ClientRequest, Supersession } from '#topology';
import { currencyDecimals, fromTenThousandths, toMinorUnits, toTenThousandths } from '../../model/money.js';
import { takenByDisputes } from '../../model/disputes.js';
import { idDigits } from '../../model/payment-id.js';
import type { PaymentProvider } from '../../model/provider.js';
import { KEY_REUSED } from '../../model/new-payment.js';
import type { Payment } from '../../model/payment.entity.js';
import { isUndecided } from '../../model/transitions.js';
import { haveSameKey } from '../state/operation-id.js';
import type { Operation } from '../../model/operation.entity.js';
import type { PaymentChange } from '../state/payment-change.js';
import {
  findOperation,
  isLive,
  newOperation,
  type PaymentState,
  pendingOperation,
  refundsOf,
  unrefunded,
} from '../state/payment-state.js';
import { startCancellation } from './outcomes.js';

// Whether a capture, a cancellation or a refund may go ahead. The gateway asks too, to refuse what it can early.

const MOST_REFUNDS = 1000;

type Asked = Pick<ClientRequest, 'type' | 'amount'>;

/** What never changes about a payment. */
export type PaymentTerms = Pick<Payment, 'provider' | 'currency' | 'amount'>;

export interface Obstacle {
  /** The `status_reason` of the rejected operation. */
  code: string;
  detail: string;
}

/** The obstacle of an operation that has to wait for its payment's outcome. */
export const NOT_YET: Obstacle = { code: 'not_yet', detail: 'The payment has no outcome yet' };

/** How many decimals an amount may have to be sent to the provider. */
function allowedDecimals(currency: string, provider: PaymentProvider | undefined): number {
  return Math.min(currencyDecimals(currency) ?? 4, provider?.decimals?.(currency) ?? Infinity);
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
  if (provider && !provider[type]) {
    return { code: `provider_cannot_${type}`, detail: `The provider ${provider.name} has no ${type}()` };
  }
  const { currency } = payment;
  // A payment can be recorded with more decimals than its currency has, and must then be refundable to the last one.
  const isOdd = (): boolean =>
    payment.amount !== null && decimalsProblem(payment.amount, currency!) !== undefined;
  const problem = amount && currency && decimalsProblem(amount, currency, provider);
  if (problem && !isOdd()) return { code: 'amount_not_expressible', detail: `amount ${problem}` };
  if (
    type === 'capture' &&
    provider &&
    amount &&
    toTenThousandths(amount) > toTenThousandths(payment.amount!)
  ) {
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
  const running =
    pendingOperation(state, 'cancel') ??
    pendingOperation(state, 'capture') ??
    pendingOperation(state, 'complete');

  if (type === 'refund') {
    if (isUndecided(status) || (status === 'succeeded' && running)) return NOT_YET;
    if (status !== 'succeeded' && status !== 'recorded') return wrongStatus;
    const left = refundable(state);
    if (left <= 0n) return { code: 'nothing_left_to_refund', detail: 'Nothing is left to refund' };
    const isTooLarge = amount !== undefined && toTenThousandths(amount) > left;
    return isTooLarge
      ? { code: 'amount_too_large', detail: 'amount is more than is left to refund' }
      : undefined;
  }
  if (type === 'capture' ? status === 'pending' || status === 'requires_action' : isBeingSent(state))
    return NOT_YET;
  const allowed =
    type === 'capture' ? ['authorized'] : ['pending', 'authorized', 'requires_action', 'recorded'];
  if (!allowed.includes(status)) return wrongStatus;
  if (running) return { code: `${running.kind}_in_progress`, detail: `A ${running.kind} is in progress` };
  if (refundsOf(state).some(isLive))
    return { code: 'payment_has_refunds', detail: 'The payment has refunds' };
  return undefined;
}

/** A dispute that has taken money has paid it back already. */
function refundable(state: PaymentState): bigint {
  return unrefunded(state, isLive) - takenByDisputes(state.payment);
}

/** While the charge's first call is under way, a provider that has not seen it yet would confirm any cancellation. */
function isBeingSent(state: PaymentState): boolean {
  const charge = findOperation(state, state.payment.id);
  return state.payment.status === 'pending' && charge?.turn === 0 && charge.started_at !== null;
}

/** A payment is captured or canceled once, so without a key, asking for the same again is a retry. */
export function repeatedOperation(
  { type, amount, id, hasKey }: ClientRequest,
  { payment, operations }: PaymentState,
): Operation | undefined {
  if (hasKey) return operations.find((earlier) => earlier.id === id);
  return operations.find(
    (earlier) =>
      earlier.kind === type &&
      (isLive(earlier) || earlier.status === 'queued') &&
      (type === 'cancel'
        ? earlier.operator === null && earlier.status !== 'needs_review'
        : (earlier.amount ?? payment.amount) === (amount ?? payment.amount)),
  );
}

/** Whether another request holds the idempotency key that this id comes from. */
export function isKeyTaken(id: string, { operations }: PaymentState): boolean {
  return operations.some((other) => haveSameKey(id, other.id) && other.status_reason !== KEY_REUSED);
}

/** Cancels a payment that still waits for its payer. The id comes from the new payment's, so each tries only once. */
export function supersede(
  change: PaymentChange,
  { by }: Supersession,
  provider: PaymentProvider | undefined,
): void {
  const { status, client } = change.payment;
  const id = `can_${idDigits(by)}`;
  if (status !== 'requires_action' || !provider?.cancel) return;
  if (findOperation(change, id) || pendingOperation(change, 'cancel')) return;
  startCancellation(change, { id, client, reason: 'superseded' });
}

export function operationOf(request: ClientRequest, payment_id: string, created_at: Date): Operation {
  const { id, type: kind, client, amount = null, reason = null, metadata = null } = request;
  return newOperation({ payment_id, id, kind, client, amount, reason, metadata, created_at });
}

export function isStored(request: ClientRequest, state: PaymentState): boolean {
  const earlier = request.type === 'refund' ? undefined : repeatedOperation(request, state);
  return (earlier ?? findOperation(state, request.id)) !== undefined;
}

/** Stores a request as an operation, unless it is stored already. */
export function receive(
  change: PaymentChange,
  request: ClientRequest,
  provider: PaymentProvider | undefined,
  acceptedAt: Date,
): void {
  if (isStored(request, change)) return;
  const operation = operationOf(request, change.payment.payment_id, acceptedAt);
  let rejection = permanentObstacle(request, change.payment, provider)?.code;
  if (isKeyTaken(request.id, change)) rejection = KEY_REUSED;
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
  const whole = type === 'refund' ? fromTenThousandths(refundable(change)) : payment.amount;
  const operation = change.save(queued, { amount: type === 'cancel' ? null : (queued.amount ?? whole) });
  // A recorded payment has no provider to ask.
  change.setOperationStatus(operation, payment.provider === null ? 'succeeded' : 'pending');
  if (type === 'cancel' && payment.provider === null) {
    change.setStatus({
      status: 'canceled',
      by: 'client',
      client: operation.client ?? undefined,
      reason: operation.reason ?? undefined,
    });
  }
  return true;
}
