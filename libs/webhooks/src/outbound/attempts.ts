import { escape } from 'mysql2';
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

/** The statements that log attempts, and move their deliveries and their endpoint on. */
export function recordAttempts(endpoint: number, attempted: Attempted[]): string[] {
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
