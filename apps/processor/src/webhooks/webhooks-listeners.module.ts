import { Module } from '@nestjs/common';
import { WebhooksProcessorModule } from '#webhooks';
import { ChoresListener } from './chores.listener.js';
import { InboundListener } from './inbound.listener.js';
import { OutboundListener } from './outbound.listener.js';

@Module({
  imports: [WebhooksProcessorModule],
  controllers: [InboundListener, OutboundListener, ChoresListener],
})
export class WebhooksListenersModule {}
