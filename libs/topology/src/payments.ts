import type { RefundView } from './operations.js';

/** Accepted payments: a `PaymentMessage` from the gateway, or bare payment JSON from any other producer. */
export const PAYMENTS_QUEUE = 'payments';
/** On a Cluster. An id's shard follows from this number, so it can never change. */
export const PAYMENTS_SHARDS = 8;
/** The most payments that a processor stores in one transaction. */
export const PAYMENTS_PER_TRANSACTION = 2000;

/** A `RedactionRequest` for each payment whose payer is to be erased. */
export const REDACTIONS_QUEUE = 'payment-redactions';

/** Carries each event of the event log, as a `PaymentEvent`, under its type as topic. */
export const PAYMENT_EVENTS_EXCHANGE = 'payment-events';

/** The client of `API_KEYS` and `ADMIN_KEYS`, and of payments that are pushed straight to Redis. */
export const DEFAULT_CLIENT = 'default';

/**
 * A payment as it waits in Redis, without field names and without trailing nulls. Only the codec reads and
 * writes it. Version 2 adds the named fields at the end; a replica that does not know a version leaves it alone.
 */
export type PaymentMessage = [
  version: 1 | 2,
  firstName: string | null,
  lastName: string | null,
  paymentMode: string,
  /** A number where it is one, since V8's JSON.parse is slow on many short, consecutive digit strings. */
  paymentRefNo: string | number,
  amount: string,
  currency?: string | null,
  metadata?: [key: string, value: string][] | null,
  provider?: string | null,
  paymentMethod?: string | null,
  namedFields?: object | null,
];

export interface RedactionRequest {
  id: string;
}

/** In the order of the column's ENUM, so a new status goes at the end. */
export const STORED_STATUSES = [
  'recorded',
  'pending',
  'succeeded',
  'failed',
  'needs_review',
  'authorized',
  'requires_action',
  'canceled',
  'rejected',
] as const;
export type StoredStatus = (typeof STORED_STATUSES)[number];

export interface Dispute {
  status: string;
  amount: string;
  reason: string | null;
}

/** What the payer's browser needs to finish a payment. */
export interface NextAction {
  client_secret: string;
  redirect_url?: string;
  /** Whatever else the provider's script needs. */
  data?: Record<string, unknown>;
}

export type EventType =
  `payment.${StoredStatus | 'disputed'}` | `refund.${Exclude<RefundView['status'], 'queued'>}`;

export const EVENT_TYPES: readonly EventType[] = [
  ...STORED_STATUSES.map((status) => `payment.${status}` as const),
  'payment.disputed',
  'refund.pending',
  'refund.succeeded',
  'refund.failed',
  'refund.needs_review',
  'refund.rejected',
];
