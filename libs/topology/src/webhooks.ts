/**
 * Accepted webhooks. From the gateway the payload is the body's bytes and the message's headers are
 * `WebhookLabels`; whatever another producer pushes is a body of the source `default`.
 */
export const WEBHOOKS_QUEUE = 'webhook_queue';

export const MAX_WEBHOOK_BYTES = 25 * 2 ** 20;

export type WebhookLabels = {
  source: string;
  scheme: string;
  id: string;
  type?: string;
  /** The request's headers as a JSON object. */
  http: string;
};

/** Carries a `StoredWebhook` under the topic `<source>.<event type>`, or `<source>` when it has no type. */
export const WEBHOOKS_EXCHANGE = 'webhooks';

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
  /** Null for a body above 1 MiB or not in UTF-8, which is read from `webhook_events` or the admin API. */
  body: string | null;
}

/** The subscription to payment events that turns them into outbound deliveries. Bound only while an endpoint exists. */
export const OUTBOUND_EVENTS_QUEUE = 'outbound-events';

/** Calls to send what is due for one endpoint, which is their order key. The deliveries wait in MySQL. */
export const OUTBOUND_TURNS_QUEUE = 'outbound-turns';

export interface OutboundTurn {
  endpoint: number;
  /** Absent on a timer. */
  turn?: number;
}

export const WEBHOOK_CHORES_QUEUE = 'webhook-chores';

export type WebhookChore = { chore: 'prune' } | OutboundReplay;

export interface OutboundReplay {
  chore: 'replay';
  endpoint: number;
  since: string;
  onlyMissed: boolean;
  /** The replay works from the newest delivery down, and has come this far. */
  below?: number;
}
