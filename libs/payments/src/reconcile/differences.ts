import { toTenThousandths } from '../model/money.js';
import type { Operation } from '../model/operation.entity.js';
import { withDispute } from '../model/disputes.js';
import type { ChargeRecord, DisputeRecord, ProviderRecord, RefundRecord } from '../model/provider.js';
import { capturedAmount, type Payment } from '../model/payment.entity.js';
import { canMove } from '../model/transitions.js';

export type ListedRecord = ProviderRecord;

export interface Difference {
  problem: 'missing_in_paybelt' | 'missing_at_provider' | 'differs' | 'twice';
  kind: ListedRecord['kind'];
  payment_id: string | null;
  provider_id: string | null;
  amount: string;
  currency: string;
  detail: string;
  /** Whether taking the provider's word puts it right. Anything else needs a person. */
  repairable: boolean;
}

type Finding = Pick<Difference, 'problem' | 'detail' | 'repairable'>;

/** Whether the payer's money has moved, or is reserved. */
export function holdsMoney({ status }: { status: string }): boolean {
  return status === 'succeeded' || status === 'authorized';
}

/** Paybelt and a provider have different words for a charge that is over, and for one that is still open. */
function outcomeOf({ status }: { status: string }): string {
  if (holdsMoney({ status })) return status;
  return ['failed', 'canceled', 'rejected'].includes(status) ? 'failed' : 'open';
}

export function compareCharge(record: ChargeRecord, payment: Payment | undefined): Finding | undefined {
  if (!payment) {
    if (record.status === 'never_received' || (!record.paymentId && !holdsMoney(record))) return undefined;
    const detail = record.paymentId
      ? `It is ${record.status}, and has no row`
      : 'Paybelt did not make this charge';
    return { problem: 'missing_in_paybelt', detail, repairable: record.paymentId !== undefined };
  }
  if (payment.provider_id !== null && payment.provider_id !== record.providerId) {
    // A lost answer can leave a spare charge behind, which is harmless as long as nobody pays it.
    if (!holdsMoney(record)) return undefined;
    const detail = `The payment is ${payment.status} as ${payment.provider_id}`;
    return { problem: holdsMoney(payment) ? 'twice' : 'differs', detail, repairable: false };
  }
  const money = compareMoney(record, payment.amount!, payment.currency!);
  if (money) return money;

  const [theirs, ours] = [outcomeOf(record), outcomeOf(payment)];
  if (theirs !== ours && !(record.status === 'never_received' && ours === 'failed')) {
    const repairable = theirs !== 'open' && canMove(payment.status, record.status as Payment['status']);
    return differs(`It is ${payment.status} in Paybelt and ${record.status} at the provider`, repairable);
  }
  const captured = record.amountCaptured ?? record.amount;
  if (
    theirs !== 'succeeded' ||
    record.amountCaptured === undefined ||
    isSameAmount(captured, capturedAmount(payment)!)
  ) {
    return undefined;
  }
  return differs(`Paybelt has ${capturedAmount(payment)} captured and the provider ${captured}`);
}

/** `refunds` are those of the payment. `paymentIsComing` says that a repair will bring back its missing row. */
export function compareRefund(
  record: RefundRecord,
  payment: Payment | undefined,
  refunds: Operation[],
  paymentIsComing: boolean,
): Finding | undefined {
  const named = refunds.find(({ id }) => id === record.refundId);
  const stored = refunds.find(({ provider_id }) => provider_id === record.providerId);
  if (named?.provider_id && named.provider_id !== record.providerId && record.status !== 'failed') {
    return {
      problem: 'twice',
      detail: `The refund ${named.id} is also ${named.provider_id}`,
      repairable: !stored,
    };
  }
  const refund = stored ?? (named?.provider_id === null ? named : undefined);
  if (!payment || !refund) {
    if (record.status === 'failed') return undefined;
    const detail = payment ? `It is ${record.status}, and has no row` : 'Its payment has no row';
    return { problem: 'missing_in_paybelt', detail, repairable: payment !== undefined || paymentIsComing };
  }
  const money = refund.amount === null ? undefined : compareMoney(record, refund.amount, payment.currency!);
  if (money || outcomeOf(record) === outcomeOf(refund)) return money;
  // A refund that the provider has once called failed never succeeds afterwards.
  const repairable =
    record.status !== 'processing' && (refund.status !== 'failed' || refund.operator !== null);
  return differs(
    `${refund.id} is ${refund.status} in Paybelt and ${record.status} at the provider`,
    repairable,
  );
}

/** A dispute of a charge that is to get no row is no difference of its own. */
export function compareDispute(
  record: DisputeRecord,
  payment: Payment | undefined,
  now: Date,
  paymentIsComing: boolean,
): Finding | undefined {
  if (!payment)
    return paymentIsComing
      ? { problem: 'missing_in_paybelt', detail: 'Its payment has no row', repairable: true }
      : undefined;
  if (!withDispute(payment, record, now).isNews) return undefined;
  return differs(`The dispute is ${record.status} at the provider`, true);
}

function compareMoney(record: ListedRecord, amount: string, currency: string): Finding | undefined {
  const isSame = isSameAmount(record.amount, amount) && record.currency.toUpperCase() === currency;
  return isSame ? undefined : differs(`Paybelt has ${amount} ${currency}`);
}

function isSameAmount(a: string, b: string): boolean {
  return toTenThousandths(a) === toTenThousandths(b);
}

function differs(detail: string, repairable = false): Finding {
  return { problem: 'differs', detail, repairable };
}
