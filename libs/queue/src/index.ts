export { RedisQueueClient, type RedisQueueClientOptions } from './nest/client.js';
export { QueueContext } from './nest/context.js';
export { REDIS_QUEUE, RedisQueueServer, type RedisQueueServerOptions } from './nest/server.js';
export { isMultiPrimary } from './redis/address.js';
export type { LinkStatus } from './redis/link.js';
export * from './engine/index.js';
