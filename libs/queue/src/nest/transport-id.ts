/** For `@EventPattern(name, REDIS_QUEUE)` in an application with several transports. */
export const REDIS_QUEUE = Symbol('REDIS_QUEUE');
