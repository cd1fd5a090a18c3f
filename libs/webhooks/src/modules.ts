import { Module } from '@nestjs/common';
import { EventReader, OperationsProcessorModule } from '#payments';
import { provideSettings } from '#platform';
import { EndpointGauges } from './operator/endpoint-gauges.js';
import { EndpointReader } from './endpoints/endpoint-reader.js';
import { EndpointSecrets } from './endpoints/endpoint-secrets.js';
import { Endpoints } from './operator/endpoints.js';
import { DeliveryEraser } from './erasure/delivery-eraser.js';
import { QueuedWebhookEraser } from './erasure/queued-webhook-eraser.js';
import { ReceivedWebhookEraser } from './erasure/received-webhook-eraser.js';
import { WebhookIntake } from './inbound/webhook-intake.js';
import { WebhookLog } from './inbound/webhook-log.js';
import { WebhookPublisher } from './inbound/webhook-publisher.js';
import { WebhookReader } from './inbound/webhook-reader.js';
import { WebhookReplayer } from './inbound/webhook-replayer.js';
import { WebhookSources } from './inbound/webhook-sources.js';
import { WebhookStore } from './inbound/webhook-store.js';
import { Pruner } from './maintenance/pruner.js';
import { TaskList } from './storage/task-list.js';
import { WebhookChores } from './maintenance/webhook-chores.js';
import { DeliveryReader } from './operator/delivery-reader.js';
import { DeliveryStore } from './outbound/delivery-store.js';
import { Caller } from './outbound/caller.js';
import { Feeds } from './outbound/feeds.js';
import { WebhookFeed } from './outbound/webhook-feed.js';
import { EndpointHealth } from './operator/endpoint-health.js';
import { WebhookStatus } from './operator/webhook-status.js';
import { EventFeed } from './outbound/event-feed.js';
import { EndpointLeases } from './outbound/endpoint-leases.js';
import { WorkerTools } from './outbound/worker-tools.js';
import { Targets } from './outbound/targets.js';
import { Replayer } from './operator/replayer.js';
import { WebhookHttpClient } from './outbound/webhook-http-client.js';
import { WebhookSender } from './outbound/webhook-sender.js';
import { OutboundSettings } from './endpoints/outbound-settings.js';
import { WebhookSettings } from './inbound/webhook-settings.js';

const SHARED = [
  provideSettings(OutboundSettings),
  provideSettings(WebhookSettings),
  EndpointHealth,
  EndpointReader,
  EndpointSecrets,
  EventFeed,
  Feeds,
  Replayer,
  WebhookFeed,
  WebhookLog,
  WebhookReader,
];
const FOR_CONTROLLERS = [
  ...SHARED,
  DeliveryReader,
  Endpoints,
  WebhookIntake,
  WebhookReplayer,
  WebhookSources,
];
const FOR_LISTENERS = [...SHARED, WebhookStore];

/** Accepts webhooks, and serves the operator. */
@Module({ providers: [...FOR_CONTROLLERS, EventReader, WebhookStatus], exports: FOR_CONTROLLERS })
export class WebhooksGatewayModule {}

/** Stores, sends and prunes. */
@Module({
  imports: [OperationsProcessorModule],
  providers: [
    ...FOR_LISTENERS,
    Caller,
    DeliveryEraser,
    DeliveryStore,
    EndpointGauges,
    EndpointLeases,
    Pruner,
    QueuedWebhookEraser,
    ReceivedWebhookEraser,
    Targets,
    TaskList,
    WebhookChores,
    WebhookHttpClient,
    WebhookPublisher,
    WebhookSender,
    WorkerTools,
  ],
  exports: FOR_LISTENERS,
})
export class WebhooksProcessorModule {}
