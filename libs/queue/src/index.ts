export * from './engine/index.js';
export type { FlowReceipt } from './engine/flow-plan.js';
export type { RedisQueueClientOptions } from './nest/client-proxy.js';
export { RedisQueueClient } from './nest/client.js';
export { QueueContext } from './nest/context.js';
export {
  type DataOf,
  defineQueue,
  QueueDefinition,
  type QueueName,
  type ResultOf,
} from './nest/definition.js';
// This takes the place of the engine's type of the same name, which it extends.
export type { ListenerOptions } from './nest/extras.js';
export { type QueueHealth, QueueHealthIndicator } from './nest/health.js';
export {
  getQueueToken,
  InjectQueue,
  QueueModule,
  type QueueModuleAsyncOptions,
  type QueueModuleOptions,
} from './nest/module.js';
export { OnQueue } from './nest/on-queue.js';
export type { Flow } from './nest/outgoing.js';
export { Queue } from './nest/queue.js';
export { RedisQueueServer, type RedisQueueServerOptions } from './nest/server.js';
export type { QueueTelemetry } from './nest/telemetry.js';
export { REDIS_QUEUE } from './nest/transport-id.js';
export { isMultiPrimary } from './redis/address.js';
export type { LinkStatus } from './redis/link.js';
