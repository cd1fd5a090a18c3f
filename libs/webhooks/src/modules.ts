import { Module } from '@nestjs/common';
import { WebhookIntake } from './inbound/webhook-intake.js';
import { WebhookLog } from './inbound/webhook-log.js';
import { WebhookPublisher } from './inbound/webhook-publisher.js';
import { WebhookSources } from './inbound/webhook-sources.js';
import { WebhookStore } from './inbound/webhook-store.js';
import { Backlog } from './outbound/backlog.js';
import { Courier } from './outbound/courier.js';
import { DeliveryLog } from './outbound/delivery-log.js';
import { Dispatcher } from './outbound/dispatcher.js';
import { EndpointGauges } from './outbound/endpoint-gauges.js';
import { EndpointLog } from './outbound/endpoint-log.js';
import { Endpoints } from './outbound/endpoints.js';
import { OutboundSettings } from './outbound/outbound-settings.js';
import { Replayer } from './outbound/replayer.js';
import { Sender } from './outbound/sender.js';
import { Subscription } from './outbound/subscription.js';
import { Sweeper } from './outbound/sweeper.js';
import { TurnCaller } from './outbound/turn-caller.js';
import { Pruner } from './storage/pruner.js';
import { Upkeep } from './upkeep.js';

const SHARED = [
  Dispatcher,
  EndpointLog,
  OutboundSettings,
  Replayer,
  Subscription,
  TurnCaller,
  WebhookPublisher,
];
const FOR_CONTROLLERS = [...SHARED, DeliveryLog, Endpoints, WebhookIntake, WebhookLog, WebhookSources];
const FOR_LISTENERS = [...SHARED, Pruner, Sender, WebhookStore];

/** Accepts webhooks, and serves the operator. */
@Module({ providers: FOR_CONTROLLERS, exports: FOR_CONTROLLERS })
export class WebhooksGatewayModule {}

/** Stores, sends and prunes. */
@Module({
  providers: [...FOR_LISTENERS, Backlog, Courier, EndpointGauges, Sweeper, Upkeep],
  exports: FOR_LISTENERS,
})
export class WebhooksProcessorModule {}
