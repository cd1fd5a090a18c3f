import { Injectable } from '@nestjs/common';
import { LogPublisher } from '#payments';
import { BackgroundTasks, Database, RedisQueueClient } from '#platform';
import { WebhookLog } from './webhook-log.js';

/** Feeds the subscriptions of the exchange `webhooks` from the stored webhooks. */
@Injectable()
export class WebhookPublisher extends LogPublisher {
  constructor(queue: RedisQueueClient, database: Database, tasks: BackgroundTasks, log: WebhookLog) {
    super(queue, database, tasks, log);
  }
}
