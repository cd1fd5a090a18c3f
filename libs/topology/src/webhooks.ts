/**
 * Accepted webhooks. From the gateway the payload is the body's bytes and the message's headers are
 * `WebhookLabels`; whatever another producer pushes is a body of the source `default`.
 */
export const WEBHOOKS_QUEUE = 'webhook_queue';
export const MAX_WEBHOOK_BYTES = 25 * 2 ** 20;
/** Webhooks are refused once Redis has used this share of its memory, which leaves room for payments. */
export const WEBHOOKS_SHARE_OF_MEMORY = 0.6;
/** A larger body is worth sparing its copies. */
export const LARGE_WEBHOOK_BYTES = 2 ** 17;

/** Carries a `StoredWebhook` under the topic `<source>.<event type>`, or `<source>` when it has no type. */
export const WEBHOOKS_EXCHANGE = 'webhooks';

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
