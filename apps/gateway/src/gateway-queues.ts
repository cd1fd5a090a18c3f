import { INTAKE_SHARE_OF_MEMORY, type RedisQueueClientOptions } from '#queue';
import {
  AUDIT_QUEUE,
  OPERATION_REQUESTS_QUEUE,
  PAYMENT_RESOLUTIONS_QUEUE,
  PAYMENTS_QUEUE,
  QUEUE_LAYOUT,
  REDACTIONS_QUEUE,
  WEBHOOKS_QUEUE,
  WEBHOOKS_SHARE_OF_MEMORY,
} from '#topology';

/** The queues whose messages are a promise to a client. */
const INTAKE_QUEUES = [PAYMENTS_QUEUE, WEBHOOKS_QUEUE, OPERATION_REQUESTS_QUEUE];

const OWNED_QUEUES = [...INTAKE_QUEUES, AUDIT_QUEUE, PAYMENT_RESOLUTIONS_QUEUE, REDACTIONS_QUEUE];

/** How the gateway pushes to Redis. */
export const GATEWAY_QUEUES: Omit<RedisQueueClientOptions, 'url'> = {
  ...QUEUE_LAYOUT,
  // No other application may listen to these, even before the first processor has started.
  ownedQueues: OWNED_QUEUES,
  // Intake stops before Redis is full. Webhooks, and other applications' queues by default, stop early enough to
  // leave room for payments.
  whenFull: 'refuse',
  memoryShares: {
    ...Object.fromEntries(OWNED_QUEUES.map((queue) => [queue, INTAKE_SHARE_OF_MEMORY])),
    [WEBHOOKS_QUEUE]: WEBHOOKS_SHARE_OF_MEMORY,
  },
  confirmByListener: INTAKE_QUEUES,
};
