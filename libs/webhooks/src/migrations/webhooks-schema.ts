import type { Schema } from '#platform';
import { RedactedId } from '../erasure/redacted-id.entity.js';
import {
  Attempt,
  Delivery,
  Endpoint,
  WebhookEvent,
  WebhookSubscription,
  WebhookTask,
} from '../storage/entities.js';
import { AddRedactedIdShapes1800000008002 } from './add-redacted-id-shapes.migration.js';
import { AddWebhookQuery1800000000401 } from './add-webhook-query.migration.js';
import { CreateRedactedIds1800000001320 } from './create-redacted-ids.migration.js';
import { CreateWebhooks1798761700000 } from './create-webhooks.migration.js';
import { DropWebhookLogHead1800000008004 } from './drop-webhook-log-head.migration.js';
import { FollowEventLog1800000000402 } from './follow-event-log.migration.js';
import { ForwardWebhooks1800000008003 } from './forward-webhooks.migration.js';
import { LeaseEndpoints1800000008000 } from './lease-endpoints.migration.js';
import { LogWebhooks1800000001400 } from './log-webhooks.migration.js';
import { RemoveWebhookQueues1800000008001 } from './remove-webhook-queues.migration.js';

export const webhooksSchema: Schema = {
  entities: [WebhookEvent, WebhookSubscription, Endpoint, Delivery, Attempt, WebhookTask, RedactedId],
  migrations: [
    CreateWebhooks1798761700000,
    AddWebhookQuery1800000000401,
    FollowEventLog1800000000402,
    CreateRedactedIds1800000001320,
    LogWebhooks1800000001400,
    LeaseEndpoints1800000008000,
    RemoveWebhookQueues1800000008001,
    AddRedactedIdShapes1800000008002,
    ForwardWebhooks1800000008003,
    DropWebhookLogHead1800000008004,
  ],
};
