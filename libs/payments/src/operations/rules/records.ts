import { withDispute } from '../../model/disputes.js';
import { toTenThousandths } from '../../model/money.js';
import type { ChargeRecord, DisputeRecord, ProviderRecord, RefundRecord } from '../../model/provider.js';
import type { Operation } from '../../model/operation.entity.js';
import type { Payment } from '../../model/payment.entity.js';
import type { WebhookEntry } from '../../model/timeline.js';
import { isUndecided } from '../../model/transitions.js';
import { foreignRefundId, parseRefundId } from '../state/operation-id.js';
import type { PaymentChange } from '../state/payment-change.js';
import { findOperation, isLive, newOperation, refundsOf, unrefunded } from '../state/payment-state.js';
import { applyChargeOutcome, applyRefundOutcome, timeOf } from './outcomes.js';

export type RecordSource = Omit<WebhookEntry, 'ignored'> | { type: 'reconciled' };

/** `check`: only asking the provider can tell what happened. `wait`: it has overtaken news that it depends on. */
export type FollowUp = 'check' | 'wait' | undefined;

const FINAL_CHARGE_STATUSES = ['succeeded', 'failed', 'canceled', 'authorized'];

/** Applies what a provider reports by webhook or in a list. Reports may come twice, late or out of order. */
export function applyRecord(
  change: PaymentChange,
  record: ProviderRecord,
  source: RecordSource,
  mayWait: boolean,
): FollowUp {
  const disagreement = record.ignored ?? disagreementOf(change.payment, record);
  const tooEarly = !disagreement && record.kind === 'refund' ? whyTooEarly(change, record) : undefined;
  if (tooEarly && mayWait) return 'wait';
  const ignored = disagreement ?? tooEarly;
  change.addEntry({
    ...source,
    provider_id: record.providerId,
    status: record.status,
    reason: record.reason,
    ignored,
  });
  if (ignored) return undefined;
  if (record.kind === 'charge') return applyCharge(change, record, source);
  if (record.kind === 'refund') applyRefund(change, record);
  else applyDispute(change, record);
  return undefined;
}

/** Brings back the refunds whose rows MySQL has lost, before `asked` is admitted. It may be one of them. */
export function applyListedRefunds(change: PaymentChange, records: RefundRecord[], asked: Operation): void {
  for (const record of records) {
    if (refundsOf(change).some(({ provider_id }) => provider_id === record.providerId)) continue;
    const isAsked = record.refundId === asked.id && !findOperation(change, asked.id);
    if (isAsked) change.save(asked);
    applyRecord(change, record, { type: 'reconciled' }, false);
  }
}

function disagreementOf(payment: Payment, record: ProviderRecord): string | undefined {
  const chargeId = record.kind === 'charge' ? record.providerId : record.chargeProviderId;
  if (chargeId !== undefined && chargeId !== (payment.provider_id ?? chargeId))
    return 'it is about another charge';
  // A dispute can be in the currency of the payer's card.
  if (record.kind === 'dispute') return undefined;
  if (record.currency !== payment.currency) return 'the currency differs';
  if (record.kind === 'refund') return undefined;
  const isWhole = (record.amountCaptured ?? record.amount) === record.amount;
  return record.amount === payment.amount && (isWhole || payment.capture === 'manual')
    ? undefined
    : 'the amount differs';
}

function applyCharge(change: PaymentChange, record: ChargeRecord, source: RecordSource): FollowUp {
  if (FINAL_CHARGE_STATUSES.includes(record.status)) {
    applyChargeOutcome(change, record, source.type === 'webhook' ? 'webhook' : 'reconcile');
    return undefined;
  }
  // A charge that was created and never sent may be a spare one, so its id is not kept.
  if (record.status === 'never_received') return undefined;
  change.offerProviderId(record.providerId);
  return isUndecided(change.payment.status) ? 'check' : undefined;
}

function refundIdOf(change: PaymentChange, { refundId, providerId }: RefundRecord): string {
  const refunds = refundsOf(change);
  const known = refunds.find(({ provider_id }) => provider_id === providerId);
  if (known) return known.id;
  const ours = refundId && parseRefundId(refundId);
  // If Paybelt's refund is another one at the provider, this one is counted apart from it.
  const isTaken = refunds.some(({ id, provider_id }) => id === ours && provider_id !== null);
  return ours && !isTaken ? ours : foreignRefundId(change.payment.id, providerId);
}

function whyTooEarly(change: PaymentChange, record: RefundRecord): string | undefined {
  if (change.payment.status !== 'succeeded') return 'the payment has not succeeded';
  const id = refundIdOf(change, record);
  const left = unrefunded(change, (other) => other.id !== id && other.status === 'succeeded');
  const isFailed =
    record.status === 'failed' || change.operations.some((own) => own.id === id && own.status === 'failed');
  return !isFailed && toTenThousandths(record.amount) > left
    ? 'the refunds would add up to more than was captured'
    : undefined;
}

function applyRefund(change: PaymentChange, record: RefundRecord): void {
  const id = refundIdOf(change, record);
  let refund = change.operations.find((operation) => operation.id === id);
  // A restored database may hold a refund from before it was admitted.
  if (!refund || refund.status === 'queued' || refund.status === 'rejected') {
    const created_at = record.createdAt ? new Date(record.createdAt) : change.at;
    const { payment_id } = change.payment;
    const reason = record.reversal ? 'reversed' : null;
    refund = change.save(refund ?? newOperation({ payment_id, id, kind: 'refund', reason, created_at }), {
      status: 'pending',
      amount: record.amount,
      provider_id: record.providerId,
      started_at: created_at,
    });
    if (record.status === 'processing') refund = change.setOperationStatus(refund, 'pending');
  }
  // After a loss, "all that is left" may have been decided a second time, and differently from what the provider paid.
  if (refund.amount !== record.amount && isLive(refund)) {
    if (refund.status === 'succeeded') refund = change.setOperationStatus(refund, 'pending');
    refund = change.save(refund, { amount: record.amount });
  }
  applyRefundOutcome(change, refund, record);
}

function applyDispute(change: PaymentChange, record: DisputeRecord): void {
  const { dispute, isNews } = withDispute(change.payment, record, change.at);
  change.payment.dispute = dispute;
  if (!isNews) return;
  const { providerId: id, status, amount, currency, reason = null } = record;
  change.movedAt = timeOf(record.movedAt);
  change.addEntry({ type: 'dispute', id, status, amount, currency, reason });
  change.addEvent('payment.disputed');
}
