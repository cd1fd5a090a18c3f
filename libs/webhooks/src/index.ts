import { CreateWebhooks1798761700000 } from './storage/create-webhooks.migration.js';
import { Attempt, Delivery, Endpoint, WebhookEvent } from './storage/entities.js';

export const webhooksSchema = {
  entities: [WebhookEvent, Endpoint, Delivery, Attempt],
  migrations: [CreateWebhooks1798761700000],
};
export { SCHEME_NAMES } from './schemes/schemes.js';
export { signTestWebhook } from './schemes/test-webhook.js';
