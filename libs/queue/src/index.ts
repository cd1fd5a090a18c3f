export type { Broadcast, BroadcastReceipt } from './engine/broadcaster.js';
export type { QueueMessage } from './engine/delivery.js';
export {
  type DeadLetterChoice,
  QueueInspector,
  type QueueStats,
  type ServerReport,
} from './engine/inspector.js';
export type { ListenerOptions } from './engine/listener-options.js';
export type { DeadLetterEvent, HandledEvent } from './engine/listener.js';
export type { Receipt } from './engine/producer.js';
export type { Repeat } from './engine/scheduler.js';
export { topicMatcher } from './engine/topics.js';
export {
  DependencyDownError,
  HandlerTimeoutError,
  IdConflictError,
  MessageTooLargeError,
  PermanentError,
  QueueFullError,
  QueueUnavailableError,
  RedisRefusedError,
  ReplyTimeoutError,
} from './errors.js';
export { RedisQueueClient, type RedisQueueClientOptions } from './nest/client.js';
export { QueueContext } from './nest/context.js';
export { REDIS_QUEUE, RedisQueueServer, type RedisQueueServerOptions } from './nest/server.js';
export { type ConnectionOptions, INTAKE_SHARE_OF_MEMORY } from './options.js';
export { QueueRecord, type RecordOptions } from './record.js';
export { isMultiPrimary } from './redis/address.js';
export type { Binding } from './redis/bindings.js';
export type { Cause, DeadLetter } from './redis/dead-letters.js';
export type { LinkStatus } from './redis/link.js';
export type { Marker } from './redis/markers.js';
