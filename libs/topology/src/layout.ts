import { PAYMENTS_QUEUE, PAYMENTS_SHARDS } from './payments.js';
import { MAX_WEBHOOK_BYTES } from './webhooks.js';

/** What every connection to the queues has to agree on. */
export const QUEUE_LAYOUT = {
  // The largest webhook, with room for its headers.
  maxMessageBytes: MAX_WEBHOOK_BYTES + 2 ** 20,
  shards: { [PAYMENTS_QUEUE]: PAYMENTS_SHARDS },
};
