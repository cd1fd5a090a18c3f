import { Injectable } from '@nestjs/common';
import { RedisQueueClient } from '#platform';

/** Carries the ids of payments and refunds that have changed, with commas between them. */
export const CHANGES_CHANNEL = 'payment-changes';

/** Tells the gateways which payments and refunds have changed, so that a waiting request need not poll. */
@Injectable()
export class ChangeNotifier {
  constructor(private readonly queue: RedisQueueClient) {}

  /** A lost notification costs only time, since a waiting request looks once more when its time is up. */
  notify(ids: readonly string[]): void {
    if (ids.length > 0) this.queue.notify(CHANGES_CHANNEL, ids.join()).catch(() => undefined);
  }
}
