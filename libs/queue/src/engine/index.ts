export { type Backoff, backoffDelay } from './backoff.js';
export { Batcher, type BatcherOptions } from './batcher.js';
export type { Broadcast, BroadcastReceipt } from './broadcaster.js';
export type { QueueMessage } from './delivery.js';
export type { CauseSummary, DeadLetterChoice } from './dead-letter-browser.js';
export { QueueInspector } from './inspector.js';
export type { ListedMessage, ListedState, ListOptions, MessagePage } from './message-lister.js';
export type { ListenerOptions } from './listener-options.js';
export type { DeadLetterEvent, FailedEvent, HandledEvent, TimeoutEvent } from './listener.js';
export type { Receipt } from './producer.js';
export type { ConsumerStats, QueueStats } from './queue-stats.js';
export type { Repeat, Schedule } from './scheduler.js';
export type { DeclaredSchedule } from './schedule-definition.js';
export type { Subscription } from './subscription-report.js';
export type { Unbound } from './subscriptions.js';
export { topicMatcher } from './topics.js';
export {
  DependencyDownError,
  HandlerTimeoutError,
  IdConflictError,
  JobCanceledError,
  JobNotFoundError,
  MessageTooLargeError,
  NotBoundError,
  PermanentError,
  QueueFullError,
  QueueUnavailableError,
  RedisRefusedError,
  RemoteError,
  ReplyTimeoutError,
  RetryAfterError,
  WaitTimeoutError,
} from '../errors.js';
export { type ConnectionOptions, DEFAULT_LEASE_MS, INTAKE_SHARE_OF_MEMORY } from '../options.js';
export { type BackoffOption, QueueRecord, type RecordOptions } from '../record.js';
export type { Binding } from '../redis/bindings.js';
export type { Cause, DeadLetter } from '../redis/dead-letters.js';
export type { GroupLimits } from '../redis/claim.js';
export type { GroupStats } from '../redis/groups.js';
export { JsonText } from '../redis/json.js';
export type { Marker } from '../redis/markers.js';
export type { Job, JobState } from '../redis/jobs.js';
export type { StoredError } from '../redis/lua/summary.js';
export type { ServerReport } from '../redis/server-report.js';
