import { Injectable } from '@nestjs/common';
import { Metrics } from '#platform';
import { EndpointLog } from './endpoint-log.js';

/** Tells the metrics how the endpoints are doing, at each scrape. */
@Injectable()
export class EndpointGauges {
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
