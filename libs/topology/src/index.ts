// Every queue and exchange. Each feature's names and payload types lie in a file beside this one.
//
//   payments, payment-imports ───────────────┬─> MySQL ─> event log ─┬─> (payment-events)
//   operation-requests, payment-resolutions ─┤                       └─> endpoints
//   charges.<provider>, <provider>-events ───┘
//   webhook_queue ─> MySQL ─> (webhooks) ─> <provider>-events

import { PAYMENTS_QUEUE, PAYMENTS_SHARDS } from './payments.js';
import { MAX_WEBHOOK_BYTES } from './webhooks.js';

export * from './audit.js';
export * from './operations.js';
export * from './payments.js';
export * from './reconcile.js';
export * from './webhooks.js';

/** What every connection to the queues has to agree on. */
export const QUEUE_LAYOUT = {
  // The largest webhook, with room for its headers.
  maxMessageBytes: MAX_WEBHOOK_BYTES + 2 ** 20,
  shards: { [PAYMENTS_QUEUE]: PAYMENTS_SHARDS },
};
