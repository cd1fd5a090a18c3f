// Every queue and exchange. The payload types named below lie in the files beside this one.
//
//   payments ─┬─> charges.<provider> ─────────────┐
//             └───────────────────────────────────┤
//   payment-resolutions ──────────────────────────┼─> (payment-events) ─> outbound-events ─> outbound-turns
//   webhook_queue ─> (webhooks) ─> stripe-events ─┘

export * from './audit.js';
export * from './payments.js';
export * from './webhooks.js';

/** Accepted payments: a `PaymentMessage` from the gateway, or bare payment JSON from any other producer. */
export const PAYMENTS_QUEUE = 'payments';
/** On a Cluster. An id's shard follows from this number, so it can never change. */
export const PAYMENTS_SHARDS = 8;

/** A `ChargeMessage` for each pending payment. Each provider has a queue, so that a dead one holds up no other. */
export function chargesQueue(provider: string): string {
  return `charges.${provider}`;
}

/** An operator's `PaymentResolution`. */
export const PAYMENT_RESOLUTIONS_QUEUE = 'payment-resolutions';

/** Carries a `PaymentEvent` under its type as topic. */
export const PAYMENT_EVENTS_EXCHANGE = 'payment-events';

/**
 * Accepted webhooks. From the gateway the payload is the body's bytes and the message's headers are
 * `WebhookLabels`; whatever another producer pushes is a body of the source `default`.
 */
export const WEBHOOKS_QUEUE = 'webhook_queue';
export const MAX_WEBHOOK_BYTES = 25 * 2 ** 20;

/** Carries a `StoredWebhook` under the topic `<source>.<event type>`, or `<source>` when it has no type. */
export const WEBHOOKS_EXCHANGE = 'webhooks';

/** The incoming webhooks that may settle a payment. Bound only if Stripe is a provider. */
export const STRIPE_EVENTS_QUEUE = 'stripe-events';
export const STRIPE_EVENTS_BINDING = { exchange: WEBHOOKS_EXCHANGE, topics: ['*.payment_intent.*'] };

/** The payment events that become outbound deliveries. Bound only to the types that an endpoint wants. */
export const OUTBOUND_EVENTS_QUEUE = 'outbound-events';

/** An `OutboundTurn`: a call to send what is due for one endpoint, its order key. The deliveries wait in MySQL. */
export const OUTBOUND_TURNS_QUEUE = 'outbound-turns';

/** A `WebhookChore`: pruning, or a step of a replay. */
export const WEBHOOK_CHORES_QUEUE = 'webhook-chores';

/** An `AuditMessage` for each change through the admin API. */
export const AUDIT_QUEUE = 'audit';

/** What every connection to the queues has to agree on. */
export const QUEUE_LAYOUT = {
  // The largest webhook, with room for its headers.
  maxMessageBytes: MAX_WEBHOOK_BYTES + 2 ** 20,
  shards: { [PAYMENTS_QUEUE]: PAYMENTS_SHARDS },
};
