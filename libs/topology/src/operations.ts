import { WEBHOOKS_EXCHANGE } from './webhooks.js';

/** A `ChargeMessage` for each pending payment. Each provider has a queue, so that a dead one holds up no other. */
export function chargesQueue(provider: string): string {
  return `charges.${provider}`;
}

/** An operator's `PaymentResolution`. */
export const PAYMENT_RESOLUTIONS_QUEUE = 'payment-resolutions';

/** The incoming webhooks that may settle a payment. Bound only if Stripe is a provider. */
export const STRIPE_EVENTS_QUEUE = 'stripe-events';
export const STRIPE_EVENTS_BINDING = { exchange: WEBHOOKS_EXCHANGE, topics: ['*.payment_intent.*'] };

export interface ChargeMessage {
  id: string;
  /** An operator's request for one check, outside the schedule. */
  recheck?: true;
}

export interface PaymentResolution {
  id: string;
  status: 'succeeded' | 'failed';
  reason: string;
  operator: string;
}

export const REFUND_STATUSES = [
  'queued',
  'pending',
  'succeeded',
  'failed',
  'needs_review',
  'rejected',
] as const;
export type RefundStatus = (typeof REFUND_STATUSES)[number];

/** A stored refund as the API and events show it. */
export interface RefundView {
  id: string;
  /** The id of its payment. Null only if it was rejected because there is no such payment. */
  payment: string | null;
  status: RefundStatus;
  status_reason: string | null;
  /** Null while a refund of "what is left" waits for its payment. */
  amount: string | null;
  currency: string | null;
  reason: string | null;
  metadata: Record<string, string> | null;
  provider_id: string | null;
  created_at: string;
  updated_at: string;
}
