export { OutboxMessage } from './typeorm/outbox-message.js';
export { OutboxModule, type OutboxModuleOptions } from './typeorm/outbox-module.js';
export { Outbox } from './typeorm/outbox.js';
