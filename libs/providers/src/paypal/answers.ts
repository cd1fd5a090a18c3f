import type { DisputeRecord, ProviderAnswer, RefundRecord } from '#payments';
import { moneyOf } from './amounts.js';
import type { Authorization, Capture, Dispute, Order, Refund } from './objects.js';

// Translates PayPal's objects into the answers and records of the provider interface. A payment's `provider_id` is
// its capture's id, by which PayPal's reports and disputes name it. The ids that come before it are kept as data.

const DISPUTE_STATUSES = new Map([
  ['OPEN', 'needs_response'],
  ['WAITING_FOR_SELLER_RESPONSE', 'needs_response'],
  ['WAITING_FOR_BUYER_RESPONSE', 'under_review'],
]);
const LOST_OUTCOMES = ['RESOLVED_BUYER_FAVOUR', 'ACCEPTED'];

/** Undefined while the order waits for its payer. */
export function answerOfOrder({ status, purchase_units }: Order): ProviderAnswer | undefined {
  const { authorizations = [], captures = [] } = purchase_units?.[0]?.payments ?? {};
  const answers = captures.map(answerOfCapture);
  const live = answers.find((answer) => answer.status !== 'failed');
  if (live) return live;
  const authorization = authorizations.find((each) => each.status !== 'DENIED');
  if (authorization) return answerOfAuthorization(authorization);
  if (status === 'COMPLETED')
    return answers[0] ?? authorizations.map(answerOfAuthorization)[0] ?? { status: 'processing' };
  if (status === 'VOIDED') return { status: 'canceled' };
  return status === 'APPROVED' ? { status: 'approved' } : undefined;
}

export function answerOfCapture({
  id,
  status,
  status_details,
  amount,
  create_time,
  update_time,
}: Capture): ProviderAnswer {
  const reason = status_details?.reason?.toLowerCase();
  if (status === 'DECLINED' || status === 'FAILED') return { status: 'failed', reason: reason ?? 'declined' };
  if (!['COMPLETED', 'PARTIALLY_REFUNDED', 'REFUNDED'].includes(status)) {
    return { status: 'processing', reason, data: { capture: id } };
  }
  // A pending capture is updated when it completes, but so is one that is refunded.
  const movedAt = (status === 'COMPLETED' && update_time) || create_time;
  return { status: 'succeeded', providerId: id, amountCaptured: moneyOf(amount).amount, movedAt };
}

export function answerOfAuthorization({ id, status, status_details }: Authorization): ProviderAnswer {
  if (status === 'DENIED')
    return { status: 'failed', reason: status_details?.reason?.toLowerCase() ?? 'declined' };
  if (status === 'VOIDED') return { status: 'canceled' };
  if (status === 'EXPIRED') return { status: 'canceled', reason: 'expired' };
  return { status: status === 'CREATED' ? 'authorized' : 'processing', data: { authorization: id } };
}

export function answerOfRefund({
  id,
  status,
  status_details,
  create_time,
  update_time,
}: Refund): ProviderAnswer & Pick<RefundRecord, 'status'> {
  const isFailed = status === 'FAILED' || status === 'CANCELLED';
  return {
    status: status === 'COMPLETED' ? 'succeeded' : isFailed ? 'failed' : 'processing',
    providerId: id,
    reason: status_details?.reason?.toLowerCase(),
    movedAt: update_time ?? create_time,
  };
}

export function recordOfRefund(refund: Refund): RefundRecord {
  const { status, reason, movedAt } = answerOfRefund(refund);
  const capture = refund.links?.find(({ rel }) => rel === 'up')?.href;
  return {
    kind: 'refund',
    providerId: refund.id,
    ...moneyOf(refund.amount),
    chargeProviderId: capture?.slice(capture.lastIndexOf('/') + 1),
    refundId: refund.custom_id,
    reversal: refund.amount.value.startsWith('-'),
    createdAt: refund.create_time,
    status,
    reason,
    movedAt,
  };
}

export function recordOfDispute(dispute: Dispute): DisputeRecord {
  const { status, dispute_outcome: outcome, disputed_transactions: [transaction] = [] } = dispute;
  const result = LOST_OUTCOMES.includes(outcome?.outcome_code ?? '') ? 'lost' : 'won';
  return {
    kind: 'dispute',
    providerId: dispute.dispute_id,
    ...moneyOf(dispute.dispute_amount),
    chargeProviderId: transaction?.seller_transaction_id,
    paymentId: transaction?.custom,
    status: status === 'RESOLVED' ? result : (DISPUTE_STATUSES.get(status) ?? 'under_review'),
    reason: dispute.reason.toLowerCase(),
    createdAt: dispute.create_time,
    asOf: Date.parse(dispute.update_time),
    // PayPal takes a lost dispute's money by a refund or a reversal, which has a record of its own.
    withdrawn: false,
  };
}
