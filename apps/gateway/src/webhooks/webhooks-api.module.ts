import { Module } from '@nestjs/common';
import {
  DeliveryLog,
  Dispatcher,
  EndpointLog,
  Endpoints,
  OutboundSettings,
  Replayer,
  Subscription,
  TurnCaller,
  WebhookIntake,
  WebhookLog,
  WebhookPublisher,
} from '#webhooks';
import { EndpointsController } from './endpoints.controller.js';
import { IntakeController } from './intake.controller.js';
import { WebhooksController } from './webhooks.controller.js';

@Module({
  controllers: [IntakeController, WebhooksController, EndpointsController],
  providers: [
    DeliveryLog,
    Dispatcher,
    EndpointLog,
    Endpoints,
    OutboundSettings,
    Replayer,
    Subscription,
    TurnCaller,
    WebhookIntake,
    WebhookLog,
    WebhookPublisher,
  ],
})
export class WebhooksApiModule {}
