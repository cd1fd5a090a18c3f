import { asError } from '../errors.js';
import type { RedisQueueClient } from './client.js';
import type { RedisQueueServer } from './server.js';

/** Has the shape of Terminus's `HealthIndicatorResult`, so the package need not depend on it. */
export type QueueHealth = Record<string, { status: 'up' | 'down'; message?: string }>;

/** Checks for `@nestjs/terminus`. */
export class QueueHealthIndicator {
  constructor(
    private readonly client: RedisQueueClient,
    private readonly server: RedisQueueServer,
  ) {}

  /** Up if a message would be accepted now. */
  async pingCheck(key: string): Promise<QueueHealth> {
    try {
      await this.client.ping();
      return { [key]: { status: 'up' } };
    } catch (error) {
      return { [key]: { status: 'down', message: asError(error).message } };
    }
  }

  /** Up if every listener of this process is connected and its last call to Redis worked. */
  consumingCheck(key: string): QueueHealth {
    return this.server.isConsuming()
      ? { [key]: { status: 'up' } }
      : { [key]: { status: 'down', message: 'The listeners are not consuming' } };
  }
}
