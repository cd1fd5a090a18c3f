import { Injectable } from '@nestjs/common';
import { type EntityManager, Not } from 'typeorm';
import { Clock, Database, NotFoundError } from '#platform';
import { allowedRate } from './throttle.js';
import { Delivery, Endpoint } from '../storage/entities.js';
import { secretsInOverlap } from './endpoint-secrets.js';
import type { EndpointView } from './endpoint-view.js';

export const COUNTED_PENDING = 1000;

/** Reads the endpoints that are not deleted. */
@Injectable()
export class EndpointReader {
  constructor(
    private readonly database: Database,
    private readonly clock: Clock,
  ) {}

  /** Newest first. */
  all(): Promise<Endpoint[]> {
    return this.database.run((manager) =>
      manager.find(Endpoint, { where: { status: Not('deleted' as const) }, order: { seq: 'DESC' } }),
    );
  }

  async get(id: string): Promise<Endpoint> {
    const endpoint = await this.database.run((manager) =>
      manager.findOneBy(Endpoint, { id, status: Not('deleted' as const) }),
    );
    if (!endpoint) throw new NotFoundError('No endpoint has this id');
    return endpoint;
  }

  async views(endpoints: Endpoint[]): Promise<EndpointView[]> {
    const now = this.clock.now();
    return this.database.run(async (manager) => {
      const views = [];
      for (const endpoint of endpoints)
        views.push(toView(endpoint, await countPending(manager, endpoint), now));
      return views;
    });
  }
}

async function countPending(manager: EntityManager, { seq }: Endpoint): Promise<number> {
  const counted = await manager
    .createQueryBuilder()
    .select('COUNT(*)', 'count')
    .from(
      (rows) =>
        rows
          .select('1')
          .from(Delivery, 'delivery')
          .useIndex('by_due')
          .where({ endpoint: seq, status: 'pending' })
          .limit(COUNTED_PENDING),
      'counted',
    )
    .getRawOne<{ count: string }>();
  return Number(counted?.count);
}

function toView(endpoint: Endpoint, pending: number, now: number): EndpointView {
  const { id, url, event_types, description, status, disabled_reason, disabled_at, paused_until } = endpoint;
  const expiries = secretsInOverlap(endpoint, now).map(({ expiresAt }) => expiresAt);
  const rate = allowedRate(endpoint, now);
  return {
    id,
    url,
    event_types,
    webhook_topics: endpoint.webhook_topics ?? [],
    revision: endpoint.revision,
    description,
    header_names: endpoint.header_names ?? [],
    status,
    disabled_reason,
    disabled_at,
    failing_since: endpoint.failing_since,
    paused_until: paused_until && paused_until.getTime() > now ? paused_until : null,
    rate_limit: rate === Infinity ? null : Math.round(rate * 10) / 10,
    previous_secret_expires_at: expiries.length > 0 ? new Date(Math.max(...expiries)) : null,
    created_at: endpoint.created_at,
    pending,
  };
}
