export { headerChangesProblem, headersProblem } from './endpoints/endpoint-fields.js';
export { EndpointReader } from './endpoints/endpoint-reader.js';
export { EndpointView, EndpointWithSecret } from './endpoints/endpoint-view.js';
export { Endpoints } from './operator/endpoints.js';
export { eventTypesProblem } from './endpoints/event-types.js';
export { cleanTopic, topicsProblem } from './endpoints/webhook-topics.js';
export { WebhookLog } from './inbound/webhook-log.js';
export { hasSources, readSources, type Source } from './inbound/sources.js';
export { WebhookIntake } from './inbound/webhook-intake.js';
export { hideClientSecrets, WebhookReader } from './inbound/webhook-reader.js';
export { WebhookReplayer } from './inbound/webhook-replayer.js';
export { type WebhookOptions, WebhookSources } from './inbound/webhook-sources.js';
export { REQUIRED_PACKET_BYTES, WebhookStore } from './inbound/webhook-store.js';
export { WebhookDetail, WebhookView } from './inbound/webhook-view.js';
export { webhooksSchema } from './migrations/webhooks-schema.js';
export { WebhooksGatewayModule, WebhooksProcessorModule } from './modules.js';
export { DeliveryReader } from './operator/delivery-reader.js';
export { AttemptView, DeliveryDetail, DeliveryView } from './operator/delivery-view.js';
export { Replayer } from './operator/replayer.js';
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
export { WebhookSettings } from './inbound/webhook-settings.js';
