import type Stripe from 'stripe';
import type {
  AnswerStatus,
  ChargeRecord,
  DisputeRecord,
  ProviderAnswer,
  RefundRecord,
} from '../../model/provider.js';
import { fromStripeAmount } from './amounts.js';

// Translates Stripe's objects into the answers and records of the provider interface.

export const PAYMENT_ID_KEY = 'paybelt_id';
export const REFERENCE_KEY = 'paybelt_reference';
export const REFUND_ID_KEY = 'paybelt_refund_id';

/** The reason with which the adapter cancels a declined intent. */
export const AFTER_DECLINE = 'abandoned';

const METADATA_KEYS = 50;

const INTENT_STATUSES = new Map<string, AnswerStatus>([
  ['succeeded', 'succeeded'],
  ['requires_capture', 'authorized'],
  ['requires_action', 'requires_action'],
  ['requires_confirmation', 'never_received'],
  ['canceled', 'canceled'],
]);

const REFUND_STATUSES = new Map<string | null, RefundRecord['status']>([
  ['succeeded', 'succeeded'],
  ['failed', 'failed'],
  ['canceled', 'failed'],
]);

/** Paybelt's keys, and as many of the user's as Stripe takes: 50 in all, and none with square brackets. */
export function stripeMetadata(
  own: Record<string, string>,
  users: Record<string, string> | null,
): Record<string, string> {
  const fitting = Object.entries(users ?? {}).filter(([key]) => /^[^[\]]+$/.test(key) && !(key in own));
  return { ...Object.fromEntries(fitting.slice(0, METADATA_KEYS - Object.keys(own).length)), ...own };
}

/** A declined intent counts as `processing`, because it can be paid with another card until it is canceled. */
export function answerOfIntent(intent: Stripe.PaymentIntent): ProviderAnswer {
  const { id: providerId, status: reason, cancellation_reason: cancellation } = intent;
  const status = INTENT_STATUSES.get(reason) ?? 'processing';
  switch (status) {
    case 'succeeded': {
      const amountCaptured = fromStripeAmount(intent.amount_received ?? intent.amount, intent.currency);
      return { status, providerId, amountCaptured };
    }
    case 'requires_action': {
      const clientSecret = intent.client_secret ?? undefined;
      const redirectUrl = intent.next_action?.redirect_to_url?.url ?? undefined;
      return { status, providerId, nextAction: { clientSecret, redirectUrl } };
    }
    case 'canceled':
      return cancellation === AFTER_DECLINE
        ? { status: 'failed', providerId, reason: declineOf(intent).reason }
        : { status, providerId, reason: cancellation ?? undefined };
    default:
      return { status, providerId };
  }
}

export function declineOf({ last_payment_error: error }: Stripe.PaymentIntent): {
  reason: string;
  message?: string;
} {
  return { reason: error?.decline_code ?? error?.code ?? 'declined', message: error?.message };
}

export function answerOfRefund(refund: Stripe.Refund): ProviderAnswer & Pick<RefundRecord, 'status'> {
  const status = REFUND_STATUSES.get(refund.status) ?? 'processing';
  return { status, providerId: refund.id, reason: refund.failure_reason ?? refund.pending_reason };
}

export function recordOfIntent(intent: Stripe.PaymentIntent): ChargeRecord {
  const { status, reason, amountCaptured } = answerOfIntent(intent);
  const { [PAYMENT_ID_KEY]: paymentId, [REFERENCE_KEY]: reference, ...metadata } = intent.metadata ?? {};
  const [customer, method] = [idOf(intent.customer), idOf(intent.payment_method)];
  const sentWith = {
    reference,
    metadata,
    paymentMethod: customer && method ? `${customer}/${method}` : method,
  };
  return { kind: 'charge', ...commonFields(intent), paymentId, status, reason, amountCaptured, sentWith };
}

export function recordOfRefund(refund: Stripe.Refund): RefundRecord {
  const { status, reason } = answerOfRefund(refund);
  return {
    kind: 'refund',
    ...commonFields(refund),
    paymentId: refund.metadata?.[PAYMENT_ID_KEY],
    refundId: refund.metadata?.[REFUND_ID_KEY],
    chargeProviderId: idOf(refund.payment_intent),
    status,
    reason,
  };
}

export function recordOfDispute(dispute: Stripe.Dispute, asOf: number): DisputeRecord {
  const { status, reason, payment_intent } = dispute;
  return {
    kind: 'dispute',
    ...commonFields(dispute),
    chargeProviderId: idOf(payment_intent),
    status,
    reason,
    asOf,
  };
}

export function idOf(object: string | { id: string } | null | undefined): string | undefined {
  return typeof object === 'string' ? object : object?.id;
}

function commonFields({
  id,
  amount,
  currency,
  created,
}: Stripe.PaymentIntent | Stripe.Refund | Stripe.Dispute): Pick<
  ChargeRecord,
  'providerId' | 'amount' | 'currency' | 'createdAt'
> {
  return {
    providerId: id,
    amount: fromStripeAmount(amount, currency),
    currency: currency.toUpperCase(),
    createdAt: created ? new Date(created * 1000).toISOString() : undefined,
  };
}
