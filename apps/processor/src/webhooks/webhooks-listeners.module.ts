import { Module } from '@nestjs/common';
import { Metrics } from '#platform';
import {
  Backlog,
  Courier,
  Dispatcher,
  EndpointLog,
  OutboundSettings,
  Pruner,
  Replayer,
  Sender,
  Subscription,
  Sweeper,
  TurnCaller,
  WebhookPublisher,
  WebhookStore,
} from '#webhooks';
import { ChoresListener } from './chores.listener.js';
import { InboundListener } from './inbound.listener.js';
import { OutboundListener } from './outbound.listener.js';
import { Upkeep } from './upkeep.js';

@Module({
  controllers: [InboundListener, OutboundListener, ChoresListener],
  providers: [
    Backlog,
    Courier,
    Dispatcher,
    EndpointLog,
    OutboundSettings,
    Pruner,
    Replayer,
    Sender,
    Subscription,
    Sweeper,
    TurnCaller,
    Upkeep,
    WebhookPublisher,
    WebhookStore,
  ],
})
export class WebhooksListenersModule {
  constructor(metrics: Metrics, endpoints: EndpointLog) {
    metrics.gauge(
      'paybelt_outbound_endpoints',
      'Endpoints, by how they are doing',
      ['status'],
      async (gauge) => {
        for (const [status, count] of Object.entries(await endpoints.countByHealth()))
          gauge.set({ status }, count);
      },
    );
    metrics.gauge(
      'paybelt_outbound_overdue_seconds',
      'How long the longest-due delivery of an enabled endpoint has waited',
      [],
      async (gauge) => gauge.set(await endpoints.longestOverdueSeconds()),
    );
  }
}
