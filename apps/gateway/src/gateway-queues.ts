import type { RedisQueueClientOptions } from '#platform';
import {
  AUDIT_QUEUE,
  OPERATION_REQUESTS_QUEUE,
  PAYMENT_RESOLUTIONS_QUEUE,
  PAYMENTS_QUEUE,
  QUEUE_LAYOUT,
  REDACTIONS_QUEUE,
  WEBHOOK_CHORES_QUEUE,
  WEBHOOKS_QUEUE,
} from '#topology';

/** The queues whose messages are a promise to a client. */
const INTAKE_QUEUES = [PAYMENTS_QUEUE, WEBHOOKS_QUEUE, OPERATION_REQUESTS_QUEUE];

/** How the gateway pushes to Redis. */
export const GATEWAY_QUEUES: Omit<RedisQueueClientOptions, 'url'> = {
  ...QUEUE_LAYOUT,
  // No other application may listen to these, even before the first processor has started.
  ownedQueues: [
    ...INTAKE_QUEUES,
    AUDIT_QUEUE,
    PAYMENT_RESOLUTIONS_QUEUE,
    REDACTIONS_QUEUE,
    WEBHOOK_CHORES_QUEUE,
  ],
  // Intake stops before Redis is full, and webhooks stop early enough to leave room for payments.
  whenFull: 'refuse',
  memoryShares: { [WEBHOOKS_QUEUE]: 0.6 },
  confirmByListener: INTAKE_QUEUES,
};
