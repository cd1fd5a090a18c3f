import type Stripe from 'stripe';
import type {
  AnswerStatus,
  Charge,
  ChargeRecord,
  DisputeRecord,
  ProviderAnswer,
  RefundRecord,
} from '#payments';
import { fromStripeAmount } from './amounts.js';

// Translates Stripe's objects into the answers and records of the provider interface.

export const PAYMENT_ID_KEY = 'paybelt_id';
export const REFERENCE_KEY = 'paybelt_reference';
const ORDER_KEY = 'paybelt_order';
export const REFUND_ID_KEY = 'paybelt_refund_id';

/** Holds the decline code of an intent that the adapter cancels, which tells it from one that a person cancels. */
export const DECLINE_KEY = 'paybelt_declined';

const METADATA_KEYS = 50;

const INTENT_STATUSES = new Map<string, AnswerStatus>([
  ['succeeded', 'succeeded'],
  ['requires_capture', 'authorized'],
  ['requires_action', 'requires_action'],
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

export function metadataOfCharge({ id, reference, orderRef, metadata }: Charge): Record<string, string> {
  return stripeMetadata(
    { [PAYMENT_ID_KEY]: id, [REFERENCE_KEY]: reference, ...(orderRef && { [ORDER_KEY]: orderRef }) },
    metadata,
  );
}

/** The change of metadata that marks a declined intent. Where no key is free, the reference gives up its place. */
export function declineMark(charge: Charge, code: string): Record<string, string> {
  const isFull = Object.keys(metadataOfCharge(charge)).length === METADATA_KEYS;
  return { [DECLINE_KEY]: code, ...(isFull && { [REFERENCE_KEY]: '' }) };
}

/** An intent that waits for a ConfirmationToken has the status of a declined one, but no trace of an attempt. */
export function isUnconfirmed(intent: Stripe.PaymentIntent): boolean {
  return (
    intent.status === 'requires_confirmation' ||
    (intent.status === 'requires_payment_method' && !isDeclined(intent))
  );
}

export function isDeclined({
  status,
  last_payment_error,
  latest_charge,
  metadata,
}: Stripe.PaymentIntent): boolean {
  return (
    status === 'requires_payment_method' &&
    Boolean(last_payment_error ?? latest_charge ?? metadata?.[DECLINE_KEY])
  );
}

/** A declined intent counts as `processing`, because it can be paid with another card until it is canceled. */
export function answerOfIntent(intent: Stripe.PaymentIntent): ProviderAnswer {
  const { id: providerId, cancellation_reason: cancellation } = intent;
  const status = isUnconfirmed(intent)
    ? 'never_received'
    : (INTENT_STATUSES.get(intent.status) ?? 'processing');
  switch (status) {
    case 'succeeded': {
      const amountCaptured = fromStripeAmount(intent.amount_received ?? intent.amount, intent.currency);
      const movedAt = timeOf(expanded(expanded(intent.latest_charge)?.balance_transaction)?.created);
      return { status, providerId, amountCaptured, movedAt, savedPaymentMethod: savedMethodOf(intent) };
    }
    case 'authorized':
      return { status, providerId, savedPaymentMethod: savedMethodOf(intent) };
    case 'requires_action': {
      const clientSecret = intent.client_secret ?? undefined;
      const redirectUrl = intent.next_action?.redirect_to_url?.url ?? undefined;
      return { status, providerId, nextAction: { clientSecret, redirectUrl } };
    }
    case 'canceled':
      return intent.metadata?.[DECLINE_KEY]
        ? { status: 'failed', providerId, reason: declineOf(intent).reason }
        : { status, providerId, reason: cancellation ?? undefined };
    default:
      return { status, providerId, reason: isDeclined(intent) ? declineOf(intent).reason : undefined };
  }
}

export function declineOf({ last_payment_error: error, metadata }: Stripe.PaymentIntent): {
  reason: string;
  message?: string;
} {
  return {
    reason: error?.decline_code ?? error?.code ?? metadata?.[DECLINE_KEY] ?? 'declined',
    message: error?.message,
  };
}

/** iDEAL and Bancontact cannot be charged again, so Stripe saves a SEPA debit in their place, and names it on the charge. */
function savedMethodOf(intent: Stripe.PaymentIntent): string | undefined {
  const details = expanded(intent.latest_charge)?.payment_method_details;
  const debit = (details?.ideal ?? details?.bancontact ?? details?.sofort)?.generated_sepa_debit;
  const [customer, method] = [idOf(intent.customer), idOf(debit ?? intent.payment_method)];
  return intent.setup_future_usage && customer && method ? `${customer}/${method}` : undefined;
}

export function answerOfRefund(refund: Stripe.Refund): ProviderAnswer & Pick<RefundRecord, 'status'> {
  const status = REFUND_STATUSES.get(refund.status) ?? 'processing';
  const movement = expanded(
    status === 'failed' ? refund.failure_balance_transaction : refund.balance_transaction,
  );
  const reason = refund.failure_reason ?? refund.pending_reason;
  return { status, providerId: refund.id, reason, movedAt: timeOf(movement?.created) };
}

export function recordOfIntent(intent: Stripe.PaymentIntent): ChargeRecord {
  const { status, reason, amountCaptured, movedAt, savedPaymentMethod } = answerOfIntent(intent);
  const {
    [PAYMENT_ID_KEY]: paymentId,
    [REFERENCE_KEY]: reference,
    [ORDER_KEY]: orderRef,
    ...metadata
  } = intent.metadata ?? {};
  delete metadata[DECLINE_KEY];
  const [customer, method] = [idOf(intent.customer), idOf(intent.payment_method)];
  const sentWith = {
    reference: reference ?? intent.description ?? undefined,
    orderRef,
    metadata,
    paymentMethod: customer && method ? `${customer}/${method}` : method,
  };
  return {
    kind: 'charge',
    ...commonFields(intent),
    paymentId,
    status,
    reason,
    amountCaptured,
    movedAt,
    savedPaymentMethod,
    sentWith,
  };
}

export function recordOfRefund(refund: Stripe.Refund): RefundRecord {
  const { status, reason, movedAt } = answerOfRefund(refund);
  return {
    kind: 'refund',
    ...commonFields(refund),
    paymentId: refund.metadata?.[PAYMENT_ID_KEY],
    refundId: refund.metadata?.[REFUND_ID_KEY],
    chargeProviderId: idOf(refund.payment_intent),
    status,
    reason,
    movedAt,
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
    // The statuses of an inquiry start with `warning_`.
    withdrawn: !/^(warning_.*|won|prevented)$/.test(status),
    movedAt: timeOf(dispute.balance_transactions?.map(({ created }) => created).sort((a, b) => b - a)[0]),
  };
}

export function idOf(object: string | { id: string } | null | undefined): string | undefined {
  return typeof object === 'string' ? object : object?.id;
}

/** A related object, if the request had Stripe put it in place of its id. */
export function expanded<Related extends object>(
  field: string | Related | null | undefined,
): Related | undefined {
  return typeof field === 'string' ? undefined : (field ?? undefined);
}

export function timeOf(seconds: number | undefined): string | undefined {
  return seconds ? new Date(seconds * 1000).toISOString() : undefined;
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
    createdAt: timeOf(created),
  };
}
