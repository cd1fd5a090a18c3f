/**
 * Accepted webhooks. From the gateway the payload is the body's bytes and the message's headers are
 * `WebhookLabels`; whatever another producer pushes is a body of the source `default`.
 */
export const WEBHOOKS_QUEUE = 'webhook_queue';
export const MAX_WEBHOOK_BYTES = 25 * 2 ** 20;

/** Carries a `StoredWebhook` under the topic `<source>.<event type>`, or `<source>` when it has no type. */
export const WEBHOOKS_EXCHANGE = 'webhooks';

/** The payment events that become outbound deliveries. Bound only to the types that an endpoint wants. */
export const OUTBOUND_EVENTS_QUEUE = 'outbound-events';

/** An `OutboundTurn`: a call to send what is due for one endpoint, its order key. The deliveries wait in MySQL. */
export const OUTBOUND_TURNS_QUEUE = 'outbound-turns';

/** A `WebhookChore`: pruning, or a step of a replay. */
export const WEBHOOK_CHORES_QUEUE = 'webhook-chores';

export type WebhookLabels = {
  source: string;
  scheme: string;
  id: string;
  type?: string;
  query?: string;
  /** The request's headers as a JSON object. */
  http: string;
};

export interface StoredWebhook {
  /** The same for every repeat of this delivery. */
  id: string;
  source: string;
  /** The scheme whose signature it carried; `none` proves nothing about the sender. */
  scheme: string;
  delivery_id: string;
  event_type: string | null;
  received_at: string;
  headers: Record<string, string>;
  /** The request's query string, without the question mark. No scheme signs it. */
  query: string | null;
  /** Null for a body above 1 MiB or not in UTF-8, which is read from `webhook_events` or the admin API. */
  body: string | null;
}

export interface OutboundTurn {
  endpoint: number;
  /** Absent on a timer. */
  turn?: number;
}

export type WebhookChore = { chore: 'prune' } | OutboundReplay;

export interface OutboundReplay {
  chore: 'replay';
  endpoint: number;
  since: string;
  onlyMissed: boolean;
  /** The replay works from the newest delivery down, and has come this far. */
  below?: number;
}
