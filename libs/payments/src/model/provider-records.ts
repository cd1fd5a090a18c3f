import type { AnswerStatus, Charge } from './provider-messages.js';

// What a provider reports unasked, by webhook or in a list.

interface RecordFields {
  /** The provider's id of this charge, refund or dispute. */
  providerId: string;
  /** Paybelt's id of the payment, if the provider kept it. */
  paymentId?: string;
  /** A decimal, such as "78.40". */
  amount: string;
  currency: string;
  reason?: string;
  /** When the provider created it, in ISO 8601. */
  createdAt?: string;
  /** When the money last moved, in ISO 8601. The default is when Paybelt learns of it. */
  movedAt?: string;
  /** Why it must not be believed. It then only goes on the timeline. */
  ignored?: string;
}

export interface ChargeRecord extends RecordFields {
  kind: 'charge';
  /** Any but `succeeded`, `failed`, `canceled` and `authorized` only makes Paybelt call `check`. */
  status: AnswerStatus;
  amountCaptured?: string;
  savedPaymentMethod?: string;
  /** What the charge was sent with, as far as the provider kept it. A repair gives it to a payment that had no row. */
  sentWith?: Partial<Pick<Charge, 'reference' | 'orderRef' | 'metadata' | 'paymentMethod'>>;
}

export interface RefundRecord extends RecordFields {
  kind: 'refund';
  status: 'succeeded' | 'failed' | 'processing';
  chargeProviderId?: string;
  /** Paybelt's id. A refund that was made at the provider has none. */
  refundId?: string;
  /** The provider took back money that was captured, and nobody asked for a refund. */
  reversal?: boolean;
}

export interface DisputeRecord extends RecordFields {
  kind: 'dispute';
  /** `needs_response`, `under_review`, `won` or `lost` where one fits, and otherwise the provider's word. */
  status: string;
  /** Whether the dispute has the amount out of the balance now. An inquiry has not, and neither has a dispute that was won. */
  withdrawn?: boolean;
  chargeProviderId?: string;
  /** When the provider saw it so, in milliseconds since 1970. An older report never replaces a newer one. */
  asOf?: number;
}

/** What the provider holds about a charge, a refund or a dispute. */
export type ProviderRecord = ChargeRecord | RefundRecord | DisputeRecord;

/** A webhook that only says that a payment has news, which `check` then fetches. */
export interface CheckRequest {
  kind: 'check';
  paymentId: string;
}

export type WebhookNews = ProviderRecord | CheckRequest;

/** A change of the provider's balance, in the balance's currency. */
export interface BalanceEntry {
  /** The provider's id of the charge, the refund, the dispute or the fee. */
  providerId: string;
  /** A signed decimal. Money in is positive, so a fee is negative unless it was given back. */
  amount: string;
  currency: string;
}

export interface FeeRecord extends BalanceEntry {
  /** `dispute` is for money of a dispute that no other record tells of, such as a chargeback that is given back. */
  kind?: 'fee' | 'dispute';
  /** In ISO 8601. */
  bookedAt: string;
  /** Both are absent for a fee that belongs to no payment. */
  chargeProviderId?: string;
  paymentId?: string;
}

export interface PayoutItem extends BalanceEntry {
  kind: 'charge' | 'refund' | 'dispute' | 'fee' | 'other';
}

export interface PayoutRecord {
  providerId: string;
  /** A decimal, which is negative if the provider drew on the bank account. */
  amount: string;
  currency: string;
  /** In ISO 8601. */
  arrivedAt: string;
  /** What it pays out, with each fee apart from its charge. Empty if the provider cannot tell. */
  items: AsyncIterable<PayoutItem>;
}
