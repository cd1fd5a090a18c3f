import { Injectable } from '@nestjs/common';
import { Metrics } from '#platform';
import { EndpointReader } from '../endpoints/endpoint-reader.js';
import type { Endpoint } from '../storage/entities.js';
import { EndpointHealth } from './endpoint-health.js';

/** Reports the endpoints' health at each scrape. */
@Injectable()
export class EndpointGauges {
  constructor(metrics: Metrics, endpoints: EndpointReader, health: EndpointHealth) {
    metrics.gauge(
      'paybelt_outbound_endpoints',
      'Endpoints, by how they are doing',
      ['status'],
      async (gauge) => {
        const states = (await endpoints.all()).map(stateOf);
        for (const status of ['enabled', 'failing', 'disabled']) {
          gauge.set({ status }, states.filter((state) => state === status).length);
        }
      },
    );
    metrics.gauge(
      'paybelt_outbound_overdue_seconds',
      'How long the longest-due delivery of an enabled endpoint has waited',
      [],
      async (gauge) => {
        const enabled = (await endpoints.all()).filter(({ status }) => status === 'enabled');
        gauge.set(await health.longestOverdueSeconds(enabled));
      },
    );
  }
}

function stateOf({ status, failing_since }: Endpoint): string {
  return status === 'enabled' && failing_since ? 'failing' : status;
}
