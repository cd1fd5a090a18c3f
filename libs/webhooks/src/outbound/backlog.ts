import { Injectable } from '@nestjs/common';
import { escape } from 'mysql2';
import { Database, Metrics } from '#platform';
import type { Endpoint } from '../storage/entities.js';
import { NOW } from '../storage/sql.js';
import { type Attempted, type DueDelivery, recordAttempts } from './attempts.js';
import { isSuccess } from './courier.js';
import { retryDelay } from './retry-schedule.js';

export interface EndpointState extends Pick<
  Endpoint,
  'seq' | 'id' | 'url' | 'status' | 'disabled_reason' | 'secret' | 'previous_secret' | 'turn'
> {
  now: Date;
  /** Read only when the turn holds no delivery. */
  next_due: Date | null;
}

interface Visit {
  endpoint: number;
  /** The turn that begins with this visit. */
  turn?: number;
  attempted: Attempted[];
  /** Deliveries that the turn already has. */
  held: string[];
  wanted: number;
}

/** An endpoint's pending deliveries, as the turn that sends them sees them. */
@Injectable()
export class Backlog {
  private readonly durations;
  private readonly exhausted;

  constructor(
    private readonly database: Database,
    metrics: Metrics,
  ) {
    this.durations = metrics.histogram(
      'paybelt_outbound_attempt_duration_seconds',
      'Calls to endpoints',
      ['outcome'],
      [0.01, 0.05, 0.25, 1, 5, 15],
    );
    this.exhausted = metrics.counter(
      'paybelt_outbound_deliveries_failed_total',
      'Deliveries with no retry left',
    );
  }

  /** Records attempts, then reads the endpoint and what is due. One round trip, so a frozen replica holds no lock. */
  async visit({
    endpoint,
    turn,
    attempted,
    held,
    wanted,
  }: Visit): Promise<[EndpointState | undefined, DueDelivery[]]> {
    const pending = `FROM outbound_deliveries FORCE INDEX (by_due) WHERE endpoint = ${endpoint} AND status = 'pending'`;
    const statements = [
      ...(turn === undefined ? [] : [beginTurn(endpoint, turn)]),
      ...(attempted.length === 0
        ? []
        : ['START TRANSACTION', ...recordAttempts(endpoint, attempted), 'COMMIT']),
      `SELECT seq, id, url, status, disabled_reason, turn, secret, ${NOW} AS now,
         IF(previous_secret_expires_at > ${NOW}, previous_secret, NULL) AS previous_secret,
         ${held.length > 0 ? 'NULL' : `(SELECT MIN(next_attempt_at) ${pending})`} AS next_due
       FROM outbound_endpoints WHERE seq = ${endpoint}`,
      `SELECT seq, event_id, failures, body ${pending} AND next_attempt_at <= ${NOW}
       ${held.length > 0 ? `AND seq + 0 NOT IN (${held.join()})` : ''} ORDER BY next_attempt_at, seq LIMIT ${wanted}`,
    ];
    const results = await this.database.query<unknown[]>(statements.join(';'));
    this.count(attempted);
    const [[state], due] = results.slice(-2) as [EndpointState[], DueDelivery[]];
    return [state, due];
  }

  private count(attempted: Attempted[]): void {
    for (const { delivery, outcome } of attempted) {
      const succeeded = isSuccess(outcome.statusCode);
      this.durations.observe({ outcome: succeeded ? 'succeeded' : 'failed' }, outcome.durationMs / 1000);
      if (!succeeded && retryDelay(delivery.failures + 1) === undefined) this.exhausted.inc();
    }
  }
}

export function beginTurn(endpoint: number, turn: number): string {
  return `UPDATE outbound_endpoints SET turn = turn + 1 WHERE seq = ${escape(endpoint)} AND turn = ${escape(turn)}`;
}
