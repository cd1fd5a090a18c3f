import { Module } from '@nestjs/common';
import { WebhooksProcessorModule } from '#webhooks';
import { InboundListener } from './inbound.listener.js';

@Module({
  imports: [WebhooksProcessorModule],
  controllers: [InboundListener],
})
export class WebhooksListenersModule {}
