export { type Backoff, backoffDelay } from './backoff.js';
export { Batcher, type BatcherOptions } from './batcher.js';
export type { Broadcast, BroadcastReceipt } from './broadcaster.js';
export type { QueueMessage } from './delivery.js';
export { type DeadLetterChoice, QueueInspector, type QueueStats, type ServerReport } from './inspector.js';
export type { ListenerOptions } from './listener-options.js';
export type { DeadLetterEvent, HandledEvent } from './listener.js';
export type { Receipt } from './producer.js';
export type { Repeat } from './scheduler.js';
export { topicMatcher } from './topics.js';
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
  RetryAfterError,
} from '../errors.js';
export { type ConnectionOptions, INTAKE_SHARE_OF_MEMORY } from '../options.js';
export { QueueRecord, type RecordOptions } from '../record.js';
export type { Binding } from '../redis/bindings.js';
export type { Cause, DeadLetter } from '../redis/dead-letters.js';
export type { Marker } from '../redis/markers.js';
