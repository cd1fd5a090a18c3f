import { randomBytes } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { Clock, Database, hydrate, sqlValue } from '#platform';
import { Endpoint } from '../storage/entities.js';

/** How long the endpoints of a processor that has died or frozen wait for another. */
const LEASE_SECONDS = 6;

export interface EndpointState extends Endpoint {
  /** A feed has messages that the endpoint has no deliveries for yet, or a delivery is due. */
  hasWork: boolean;
}

/**
 * Gives each endpoint to one processor at a time, so that its limits on calls hold over all of them. Leases are
 * timed by MySQL's clock, since they measure how long a process has been silent.
 */
@Injectable()
export class EndpointLeases {
  readonly holder = randomBytes(8).toString('hex');

  constructor(
    private readonly database: Database,
    private readonly clock: Clock,
  ) {}

  /** Renews this process's leases about once a second, takes those that nobody holds, and reads all endpoints. */
  takeAndRead(): Promise<EndpointState[]> {
    const now = sqlValue(this.clock.date());
    const statements = [
      `UPDATE outbound_endpoints
       SET served_by = '${this.holder}', served_until = NOW(3) + INTERVAL ${LEASE_SECONDS} SECOND
       WHERE status <> 'deleted' AND (served_by IS NULL
         OR served_until < NOW(3) + INTERVAL IF(served_by = '${this.holder}', ${LEASE_SECONDS - 1}, 0) SECOND)`,
      `SELECT *, event_types <> '' AND event_cursor < (SELECT MAX(position) FROM event_log)
         OR webhook_topics IS NOT NULL AND webhook_cursor < (SELECT MAX(seq) FROM webhook_events)
         OR status = 'enabled' AND (paused_until IS NULL OR paused_until <= ${now}) AND EXISTS (
           SELECT 1 FROM outbound_deliveries d FORCE INDEX (by_due)
           WHERE d.endpoint = e.seq AND d.status = 'pending' AND d.next_attempt_at <= ${now}) AS hasWork
       FROM outbound_endpoints e WHERE status <> 'deleted'`,
    ];
    return this.database.run(async (manager) => {
      const [, rows] = await manager.query<Record<string, unknown>[][]>(statements.join(';'));
      return hydrate(manager, Endpoint, rows).map((endpoint, place) => ({
        ...endpoint,
        hasWork: Number(rows[place].hasWork) === 1,
      }));
    });
  }

  async release(seq: number): Promise<void> {
    await this.database.run((manager) =>
      manager.update(Endpoint, { seq, served_by: this.holder }, { served_by: null }),
    );
  }
}
