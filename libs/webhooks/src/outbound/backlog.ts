import { Injectable } from '@nestjs/common';
import { escape } from 'mysql2';
import { Database, Metrics } from '#platform';
import type { Delivery, Endpoint } from '../storage/entities.js';
import { dateLiteral, NOW } from '../storage/sql.js';
import { isSuccess, type Outcome } from './courier.js';
import { DISABLE_AFTER_HOURS, retryDelay } from './retry-schedule.js';

export const GONE = 410;

export type DueDelivery = Pick<Delivery, 'seq' | 'event_id' | 'failures' | 'body'>;

export interface Attempted {
  delivery: DueDelivery;
  outcome: Outcome;
}

export interface EndpointState extends Pick<
  Endpoint,
  'seq' | 'id' | 'url' | 'status' | 'disabled_reason' | 'secret' | 'previous_secret' | 'turn'
> {
  now: Date;
  /** Read only when the turn holds no delivery. */
  next_due: Date | null;
}

export interface Visit {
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
      ...(attempted.length === 0 ? [] : ['START TRANSACTION', ...record(endpoint, attempted), 'COMMIT']),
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

function record(endpoint: number, attempted: Attempted[]): string[] {
  const succeeded = attempted.filter(({ outcome }) => isSuccess(outcome.statusCode));
  const failed = attempted.filter(({ outcome }) => !isSuccess(outcome.statusCode));
  const statements = [logAttempts(endpoint, attempted)];
  if (succeeded.length > 0) statements.push(markSucceeded(succeeded));
  if (failed.length > 0) statements.push(markFailed(failed));

  const failingSince = succeeded.length > 0 ? 'NULL' : `COALESCE(failing_since, ${NOW})`;
  statements.push(`UPDATE outbound_endpoints SET failing_since = ${failingSince} WHERE seq = ${endpoint}`);
  if (failed.some(({ outcome }) => outcome.statusCode === GONE)) {
    statements.push(disable(endpoint, 'gone'));
  } else if (succeeded.length === 0) {
    statements.push(
      `${disable(endpoint, 'failing')} AND failing_since < ${NOW} - INTERVAL ${DISABLE_AFTER_HOURS} HOUR`,
    );
  }
  return statements;
}

export function disable(endpoint: number, reason: Endpoint['disabled_reason']): string {
  return `UPDATE outbound_endpoints SET status = 'disabled', disabled_reason = '${reason}', disabled_at = ${NOW}
    WHERE seq = ${endpoint} AND status = 'enabled'`;
}

function logAttempts(endpoint: number, attempted: Attempted[]): string {
  const rows = attempted.map(
    ({ delivery, outcome: { startedAt, durationMs, statusCode, error, response } }) =>
      `(${endpoint},${delivery.seq},${dateLiteral(startedAt)},${durationMs},` +
      `${statusCode ?? 'NULL'},${escape(error)},${escape(response)})`,
  );
  return `INSERT INTO outbound_attempts (endpoint, delivery, started_at, duration_ms, status_code, error, response)
    VALUES ${rows.join()}`;
}

function markSucceeded(attempted: Attempted[]): string {
  return `UPDATE outbound_deliveries FORCE INDEX (PRIMARY)
    SET status = 'succeeded', attempts = attempts + 1, next_attempt_at = NULL WHERE ${among(attempted)}`;
}

/** Leaves alone a delivery that another replica has finished, as happens when this one outlived its lease. */
function markFailed(attempted: Attempted[]): string {
  const cases = attempted.map(({ delivery, outcome }) => {
    const delay = retryDelay(delivery.failures + 1, outcome.retryAfter);
    return `WHEN ${delivery.seq} THEN ${delay === undefined ? 'NULL' : delay * 1000}`;
  });
  const microseconds = `CASE seq ${cases.join(' ')} END`;
  return `UPDATE outbound_deliveries FORCE INDEX (PRIMARY) SET attempts = attempts + 1, failures = failures + 1,
      next_attempt_at = ${NOW} + INTERVAL ${microseconds} MICROSECOND,
      status = IF(${microseconds} IS NULL, 'failed', 'pending')
    WHERE ${among(attempted)} AND status = 'pending'`;
}

function among(attempted: Attempted[]): string {
  return `seq IN (${attempted.map(({ delivery }) => delivery.seq).join()})`;
}
