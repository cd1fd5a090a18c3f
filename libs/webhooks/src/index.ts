import type { Schema } from '#platform';
import { AddWebhookQuery1800000000401 } from './storage/add-webhook-query.migration.js';
import { CreateWebhooks1798761700000 } from './storage/create-webhooks.migration.js';
import { Attempt, Delivery, Endpoint, WebhookEvent } from './storage/entities.js';

export const webhooksSchema: Schema = {
  entities: [WebhookEvent, Endpoint, Delivery, Attempt],
  migrations: [CreateWebhooks1798761700000, AddWebhookQuery1800000000401],
};

export { WEBHOOK_ID } from './inbound/identity.js';
export { hasSources, readSources, type Source, sourceName } from './inbound/sources.js';
export { WebhookIntake } from './inbound/webhook-intake.js';
export { type WebhookDetail, WebhookLog, type WebhookView } from './inbound/webhook-log.js';
export { WebhookPublisher } from './inbound/webhook-publisher.js';
export { type WebhookOptions, WebhookSources } from './inbound/webhook-sources.js';
export { REQUIRED_PACKET_BYTES, WebhookStore } from './inbound/webhook-store.js';
export { WebhooksGatewayModule, WebhooksProcessorModule } from './modules.js';
export {
  type AttemptView,
  DeliveryLog,
  type DeliveryStory,
  type DeliveryView,
} from './outbound/delivery-log.js';
export { Dispatcher } from './outbound/dispatcher.js';
export { EndpointLog, type EndpointView } from './outbound/endpoint-log.js';
export { Endpoints, MAX_ENDPOINTS } from './outbound/endpoints.js';
export { EVENT_TYPES, isUsablePattern } from './outbound/event-types.js';
export { LONGEST_TIMEOUT_MS } from './outbound/outbound-settings.js';
export { Replayer } from './outbound/replayer.js';
export { LONGEST_TURN_MS, Sender } from './outbound/sender.js';
export { hmacScheme } from './schemes/hmac.js';
export {
  type RejectionReason,
  type WebhookIdentity,
  WebhookRejection,
  type WebhookRequest,
  type WebhookScheme,
} from './schemes/scheme.js';
export { BUILT_IN_SCHEMES } from './schemes/schemes.js';
export { signTestWebhook } from './schemes/test-webhook.js';
export { DELIVERY_STATUSES, type DeliveryStatus } from './storage/entities.js';
export { MAX_PAGE_SIZE, type Page } from './storage/page.js';
export { Pruner } from './storage/pruner.js';
