import { Module } from '@nestjs/common';
import { WebhooksGatewayModule } from '#webhooks';
import { EndpointsController } from './endpoints.controller.js';
import { IntakeController } from './intake.controller.js';
import { WebhookEventsController } from './webhook-events.controller.js';
import { WebhooksController } from './webhooks.controller.js';

@Module({
  imports: [WebhooksGatewayModule],
  controllers: [IntakeController, WebhookEventsController, WebhooksController, EndpointsController],
})
export class WebhooksApiModule {}
