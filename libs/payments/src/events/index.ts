export { ChangeWaiter } from './change-waiter.js';
export { EventSubscription } from './event-log.entity.js';
export { EventLog, LAST_POSITION, type NewEvent } from './event-log.js';
export { type EventPage, type EventQuery, EventReader, LOG_START } from './event-reader.js';
export { LogPublisher } from './log-publisher.js';
export type { PaymentEvent } from './payment-event.js';
export type { BroadcastPage, PublishedLog } from './published-log.js';
