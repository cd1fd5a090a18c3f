import { Injectable } from '@nestjs/common';
import { Database } from '#platform';
import type { Endpoint } from '../storage/entities.js';
import { NOW } from '../storage/sql.js';

const COUNTED_PENDING = 1000;

export interface EndpointView extends Omit<
  Endpoint,
  'seq' | 'event_types' | 'secret' | 'previous_secret' | 'turn'
> {
  event_types: string[];
  /** Counted up to 1,000. */
  pending: number;
}

/** Reads endpoints and how they are doing, without their secrets. */
@Injectable()
export class EndpointLog {
  constructor(private readonly database: Database) {}

  /** All of them, newest first, or the one with this id. */
  async list(id?: string): Promise<EndpointView[]> {
    const rows = await this.database.query<Omit<Endpoint, 'secret' | 'previous_secret' | 'turn'>[]>(
      `SELECT seq, id, url, event_types, description, status, disabled_reason, disabled_at, failing_since, created_at,
         IF(previous_secret_expires_at > ${NOW}, previous_secret_expires_at, NULL) AS previous_secret_expires_at
       FROM outbound_endpoints WHERE status <> 'deleted' ${id ? 'AND id = ?' : ''} ORDER BY seq DESC`,
      id ? [id] : [],
    );
    const pending = await this.eachOf(
      rows,
      (from) => `SELECT COUNT(*) FROM (SELECT 1 ${from} LIMIT ${COUNTED_PENDING}) AS counted`,
    );
    return rows.map(({ seq: _, ...row }, place) => ({
      ...row,
      event_types: row.event_types.split(','),
      pending: pending[place],
    }));
  }

  async countByHealth(): Promise<Record<'enabled' | 'failing' | 'disabled', number>> {
    const counts = { enabled: 0, failing: 0, disabled: 0 };
    const rows = await this.database.query<Endpoint[]>(
      `SELECT status, failing_since FROM outbound_endpoints WHERE status <> 'deleted'`,
    );
    for (const row of rows)
      counts[row.status === 'disabled' ? 'disabled' : row.failing_since ? 'failing' : 'enabled']++;
    return counts;
  }

  async longestOverdueSeconds(): Promise<number> {
    const rows = await this.database.query<Endpoint[]>(
      `SELECT seq FROM outbound_endpoints WHERE status = 'enabled'`,
    );
    const overdue = await this.eachOf(
      rows,
      (from) => `SELECT TIMESTAMPDIFF(SECOND, MIN(next_attempt_at), ${NOW}) ${from}`,
    );
    return Math.max(0, ...overdue);
  }

  /** One number about each endpoint's pending deliveries, each read from a short stretch of the index. */
  private async eachOf(endpoints: { seq: number }[], select: (from: string) => string): Promise<number[]> {
    if (endpoints.length === 0) return [];
    const columns = endpoints.map(({ seq }, place) => {
      const from = `FROM outbound_deliveries FORCE INDEX (by_due) WHERE endpoint = ${seq} AND status = 'pending'`;
      return `(${select(from)}) AS n${place}`;
    });
    const [row] = await this.database.query<object[]>(`SELECT ${columns.join()}`);
    return Object.values(row).map(Number);
  }
}
