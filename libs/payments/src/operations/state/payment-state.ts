import type { OperationStatus } from '#topology';
import { toTenThousandths } from '../../model/money.js';
import { capturedAmount, type Payment } from '../../model/payment.entity.js';
import { OPEN_STATUSES } from '../../model/transitions.js';
import type { Operation, OperationKind } from '../../model/operation.entity.js';

/** A payment with the rows of its operations, oldest first. The payment's revision covers them all. */
export interface PaymentState {
  readonly payment: Payment;
  readonly operations: readonly Operation[];
}

/** A refund in one of these statuses has moved money or still may. */
export const LIVE_STATUSES: readonly OperationStatus[] = ['pending', 'succeeded', 'needs_review'];

/** Every field is spelled out, because a spread costs several times as much and this is on each operation's path. */
export function newOperation(
  fields: Pick<Operation, 'payment_id' | 'id' | 'kind' | 'created_at'> & Partial<Operation>,
): Operation {
  return {
    payment_id: fields.payment_id,
    id: fields.id,
    kind: fields.kind,
    status: fields.status ?? 'queued',
    status_reason: fields.status_reason ?? null,
    amount: fields.amount ?? null,
    reason: fields.reason ?? null,
    metadata: fields.metadata ?? null,
    client: fields.client ?? null,
    operator: fields.operator ?? null,
    provider_id: fields.provider_id ?? null,
    created_at: fields.created_at,
    updated_at: fields.updated_at ?? fields.created_at,
    started_at: fields.started_at ?? null,
    acknowledged_at: fields.acknowledged_at ?? null,
    provider: null,
    due_at: null,
    turn: 0,
    doubt: null,
  };
}

export function findOperation(state: PaymentState, id: string): Operation | undefined {
  return state.operations.find((operation) => operation.id === id);
}

export function chargeStatus({ status }: Payment): OperationStatus {
  if (OPEN_STATUSES.includes(status)) return 'pending';
  return status === 'succeeded' || status === 'needs_review' ? status : 'failed';
}

export function pendingOperation(state: PaymentState, kind: OperationKind): Operation | undefined {
  return state.operations.find((operation) => operation.kind === kind && operation.status === 'pending');
}

export function operationInReview(state: PaymentState, kind: OperationKind): Operation | undefined {
  return state.operations.find((operation) => operation.kind === kind && operation.status === 'needs_review');
}

/** The operation of this kind whose outcome is not known, whether or not it is still being checked. */
export function undecidedOperation(state: PaymentState, kind: OperationKind): Operation | undefined {
  return pendingOperation(state, kind) ?? operationInReview(state, kind);
}

export function refundsOf(state: PaymentState): Operation[] {
  return state.operations.filter(({ kind }) => kind === 'refund');
}

/** What was captured, less the refunds that count, in ten-thousandths. */
export function unrefunded(state: PaymentState, counts: (refund: Operation) => boolean): bigint {
  let left = toTenThousandths(capturedAmount(state.payment) ?? '0');
  for (const refund of refundsOf(state)) if (counts(refund)) left -= toTenThousandths(refund.amount!);
  return left;
}

export function isLive({ status }: Operation): boolean {
  return LIVE_STATUSES.includes(status);
}
