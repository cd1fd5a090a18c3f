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
