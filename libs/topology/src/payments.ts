/** Accepted payments: a `PaymentMessage` from the gateway, or bare payment JSON from any other producer. */
export const PAYMENTS_QUEUE = 'payments';
/** On a Cluster. An id's shard follows from this number, so it can never change. */
export const PAYMENTS_SHARDS = 8;

/** Carries a `PaymentEvent` under its type as topic. */
export const PAYMENT_EVENTS_EXCHANGE = 'payment-events';

/**
 * A waiting payment, without field names and without trailing nulls. The payment's id is a hash of this
 * very spelling, so version 1 is frozen: a payment that needs a new field needs a new version.
 */
export type PaymentMessage = [
  version: 1,
  firstName: string,
  lastName: string,
  paymentMode: string,
  /** A number where it is one, since V8's JSON.parse is slow on many short, consecutive digit strings. */
  paymentRefNo: string | number,
  amount: string,
  currency?: string | null,
  metadata?: [key: string, value: string][] | null,
  provider?: string | null,
  paymentMethod?: string | null,
];

export const STORED_STATUSES = ['recorded', 'pending', 'succeeded', 'failed', 'needs_review'] as const;
export type StoredStatus = (typeof STORED_STATUSES)[number];

export interface PaymentEvent {
  /** The same on every repeat of this event. */
  id: string;
  type: `payment.${StoredStatus}`;
  timestamp: string;
  data: PaymentView;
}

/** A stored payment as the API shows it. The required fields can be null only in adopted rows. */
export interface PaymentView {
  id: string;
  payment_id: number;
  status: StoredStatus;
  status_reason: string | null;
  payment_date: string | null;
  first_name: string | null;
  last_name: string | null;
  payment_mode: string | null;
  payment_ref_no: string | null;
  amount: string | null;
  currency: string | null;
  metadata: Record<string, string> | null;
  provider: string | null;
  payment_method: string | null;
  provider_id: string | null;
}
