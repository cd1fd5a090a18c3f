import { Injectable } from '@nestjs/common';
import { EventReader } from '#payments';
import { Clock, Database, Metrics } from '#platform';
import { Delivery, type Endpoint } from '../storage/entities.js';
import { EndpointReader } from '../endpoints/endpoint-reader.js';

/** Reports the endpoints' health at each scrape. */
@Injectable()
export class EndpointGauges {
  constructor(
    metrics: Metrics,
    private readonly endpoints: EndpointReader,
    private readonly events: EventReader,
    private readonly database: Database,
    private readonly clock: Clock,
  ) {
    metrics.gauge(
      'paybelt_outbound_endpoints',
      'Endpoints, by how they are doing',
      ['status'],
      async (gauge) => {
        const healths = (await endpoints.all()).map(healthOf);
        for (const status of ['enabled', 'failing', 'disabled']) {
          gauge.set({ status }, healths.filter((health) => health === status).length);
        }
      },
    );
    metrics.gauge(
      'paybelt_outbound_overdue_seconds',
      'How long the longest-due delivery of an enabled endpoint has waited',
      [],
      async (gauge) => gauge.set(await this.longestOverdueSeconds()),
    );
  }

  /** An event that an endpoint has not read yet has no delivery, and counts as due since it happened. */
  private async longestOverdueSeconds(): Promise<number> {
    const enabled = (await this.endpoints.all()).filter(({ status }) => status === 'enabled');
    if (enabled.length === 0) return 0;
    const after = String(Math.min(...enabled.map(({ event_cursor }) => Number(event_cursor))));
    const { events } = await this.events.read({ after, limit: 1 });
    const dueTimes = events.map(({ timestamp }) => Date.parse(timestamp));
    await this.database.run(async (manager) => {
      for (const { seq } of enabled) {
        const [first] = await manager.find(Delivery, {
          select: { next_attempt_at: true },
          where: { endpoint: seq, status: 'pending' },
          order: { next_attempt_at: 'ASC' },
          take: 1,
        });
        if (first?.next_attempt_at) dueTimes.push(first.next_attempt_at.getTime());
      }
    });
    const now = this.clock.now();
    return Math.floor((now - Math.min(now, ...dueTimes)) / 1000);
  }
}

function healthOf({ status, failing_since }: Endpoint): string {
  return status === 'enabled' && failing_since ? 'failing' : status;
}
