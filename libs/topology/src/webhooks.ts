export type WebhookLabels = {
  source: string;
  scheme: string;
  id: string;
  type?: string;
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
