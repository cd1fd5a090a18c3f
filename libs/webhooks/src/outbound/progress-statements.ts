import { parseEventId, Payment } from '#payments';
import { columnSql, insertSql, sqlValue, type SqlValue } from '#platform';
import { idBytes, WEBHOOK_ID } from '../inbound/identity.js';
import { Delivery, type Endpoint } from '../storage/entities.js';
import { skipRepeats } from '../storage/sql.js';
import { GONE, type Outgoing } from './call-queue.js';
import type { CursorColumn } from './feed.js';
import { DISABLE_AFTER_MS, retryDelay } from './retry-schedule.js';
import { type SlowDown, throttleAfter } from '../endpoints/throttle.js';
import { isSuccess, type Outcome } from './webhook-http-client.js';

/** A webhook's topic can be longer than the column. */
const LONGEST_TYPE = 100;

export type Attempted = Outgoing & { outcome: Outcome };

/** What an endpoint's worker has done since it last saved. */
export interface Progress {
  endpoint: Endpoint;
  now: Date;
  /** The deliveries that get their rows now, and the cursors after them. */
  added: Outgoing[];
  cursors: Map<CursorColumn, string>;
  attempted: Attempted[];
  slowDown?: SlowDown;
}

type NewDelivery = Pick<Delivery, 'event_id' | 'event_type'> & Partial<Delivery>;

/** Inserts due deliveries, and skips the events that the endpoint already has. */
export function insertDeliveries(endpoint: number, deliveries: NewDelivery[], now: Date): string {
  const rows = deliveries.map((row) => ({
    endpoint,
    body: '',
    created_at: now,
    next_attempt_at: now,
    ...row,
    event_type: [...row.event_type].slice(0, LONGEST_TYPE).join(''),
  }));
  return `${insertSql(Delivery, rows)} ${skipRepeats(['endpoint', 'event_id'])}`;
}

export function progressStatements(progress: Progress): string[] {
  const { endpoint, now, added, attempted } = progress;
  const statements = lockQuoted(attempted);
  if (added.length > 0) statements.push(insertDeliveries(endpoint.seq, added.map(toRow), now));
  if (attempted.length > 0) statements.push(logAttempts(progress));

  const succeeded = attempted.filter(({ row, outcome }) => row === 'saved' && isSuccess(outcome.statusCode));
  const failed = attempted.filter(({ outcome }) => !isSuccess(outcome.statusCode));
  if (succeeded.length > 0) statements.push(markSucceeded(endpoint, succeeded));
  if (failed.length > 0) statements.push(...markFailed(progress, failed));
  return [...statements, ...updateEndpoint(progress)];
}

/** Null when no attempt is left. A disabled endpoint's deliveries stay pending, to be sent when it is enabled. */
export function nextAttemptDelay(progress: Progress, { failures, outcome }: Attempted): number | null {
  const delay = retryDelay(failures + 1, outcome.retryAfter);
  return delay ?? (progress.endpoint.status === 'disabled' || disabledReason(progress) ? 0 : null);
}

/** A delivery that succeeded before it had a row is written only once. */
function toRow({ event_id, event_type, outcome }: Outgoing): NewDelivery {
  if (!isSuccess(outcome?.statusCode)) return { event_id, event_type };
  return { event_id, event_type, status: 'succeeded', attempts: 1, next_attempt_at: null };
}

/** A receiver's answer may quote the payer. With this lock, a redaction either commits first, and `logAttempts` then
 * leaves the answer out, or it waits until the answer is stored, and erases it. */
function lockQuoted(attempted: Attempted[]): string[] {
  const ids = attempted.filter(({ outcome }) => outcome.response).map(({ event_id }) => event_id);
  const payments = ids
    .flatMap((id) => parseEventId(id) ?? [])
    .map(({ paymentId }) => columnSql(Payment, 'id', paymentId));
  const webhooks = ids.filter((id) => WEBHOOK_ID.test(id)).map((id) => sqlValue(idBytes(id)));
  const lock = (rows: string, keys: string[]): string[] =>
    keys.length > 0
      ? [`SELECT COUNT(redacted_at) FROM ${rows} WHERE id IN (${keys.join()}) LOCK IN SHARE MODE`]
      : [];
  return [
    ...lock('payments FORCE INDEX (by_key)', payments),
    ...lock('webhook_events FORCE INDEX (by_id)', webhooks),
  ];
}

/** The join finds the numbers of the rows that the same transaction has just inserted. */
function logAttempts({ endpoint, now, attempted }: Progress): string {
  const rows = attempted.map(({ event_id, outcome }) => ({
    id: event_id,
    ago: Math.round(performance.now() - outcome.startedAt),
    ms: outcome.durationMs,
    code: outcome.statusCode,
    error: outcome.error,
    text: outcome.response,
    payment: outcome.response && parseEventId(event_id)?.paymentId.slice('pay_'.length),
  }));
  return `INSERT INTO outbound_attempts (endpoint, delivery, started_at, duration_ms, status_code, error, response)
    SELECT d.endpoint, d.seq, ${sqlValue(now)} - INTERVAL a.ago * 1000 MICROSECOND, a.ms, a.code, a.error,
      IF(a.payment IS NOT NULL AND EXISTS (SELECT 1 FROM payments FORCE INDEX (by_key)
        WHERE payments.id = UNHEX(a.payment) AND redacted_at IS NOT NULL)
        OR a.text IS NOT NULL AND LEFT(a.id, 3) = 'wh_' AND EXISTS (SELECT 1 FROM webhook_events w FORCE INDEX (by_id)
        WHERE w.id = UNHEX(SUBSTRING(a.id, 4)) AND w.redacted_at IS NOT NULL), NULL, a.text)
    FROM JSON_TABLE(${sqlValue(JSON.stringify(rows))}, '$[*]' COLUMNS (
      id VARCHAR(100) CHARACTER SET ascii COLLATE ascii_bin PATH '$.id', ago BIGINT PATH '$.ago', ms INT PATH '$.ms',
      code INT PATH '$.code', error VARCHAR(100) CHARACTER SET utf8mb4 PATH '$.error',
      text VARCHAR(500) CHARACTER SET utf8mb4 PATH '$.text', payment CHAR(40) CHARACTER SET ascii PATH '$.payment')) AS a
    STRAIGHT_JOIN outbound_deliveries d FORCE INDEX (by_event) ON d.event_id = a.id AND d.endpoint = ${endpoint.seq}`;
}

function markSucceeded(endpoint: Endpoint, attempted: Attempted[]): string {
  return `UPDATE outbound_deliveries FORCE INDEX (by_event)
    SET status = 'succeeded', attempts = attempts + 1, next_attempt_at = NULL WHERE ${among(endpoint, attempted)}`;
}

/**
 * Skips a delivery that another processor has finished, as happens when this one outlived its lease. One that was
 * replayed during its call has fewer failures now, and stays due.
 */
function markFailed(progress: Progress, failed: Attempted[]): string[] {
  const byEvent = (valueOf: (delivery: Attempted) => SqlValue): string =>
    `CASE event_id ${failed.map((each) => `WHEN ${sqlValue(each.event_id)} THEN ${sqlValue(valueOf(each))}`).join(' ')} END`;
  const due = byEvent((delivery) => {
    const delay = nextAttemptDelay(progress, delivery);
    return delay === null ? null : new Date(progress.now.getTime() + delay);
  });
  const update = 'UPDATE outbound_deliveries FORCE INDEX (by_event)';
  const pending = `${among(progress.endpoint, failed)} AND status = 'pending'`;
  return [
    `${update} SET attempts = attempts + 1 WHERE ${pending}`,
    `${update} SET failures = failures + 1, next_attempt_at = ${due}, status = IF(${due} IS NULL, 'failed', 'pending')
      WHERE ${pending} AND failures >= ${byEvent(({ failures }) => failures)}`,
  ];
}

function among({ seq }: Endpoint, attempted: Attempted[]): string {
  return `endpoint = ${seq} AND event_id IN (${sqlValue(attempted.map(({ event_id }) => event_id))})`;
}

function updateEndpoint(progress: Progress): string[] {
  const { endpoint, now, cursors, attempted, slowDown } = progress;
  const update = (columns: Record<string, SqlValue>, condition = 'TRUE'): string => {
    const assignments = Object.entries(columns).map(([name, value]) => `${name} = ${sqlValue(value)}`);
    return `UPDATE outbound_endpoints SET ${assignments.join()} WHERE seq = ${endpoint.seq} AND ${condition}`;
  };
  const statements = [];
  for (const [column, cursor] of cursors) {
    // A cursor that a restore has moved back must stay there, so that the rows which were lost are made again.
    const isIntact = `${column} BETWEEN ${BigInt(endpoint[column])} AND ${BigInt(cursor)}`;
    statements.push(update({ [column]: BigInt(cursor) }, isIntact));
  }
  if (slowDown) statements.push(update(throttleAfter(endpoint, slowDown, now.getTime())));
  if (hasSuccess(attempted)) {
    if (endpoint.failing_since) statements.push(update({ failing_since: null }));
  } else if (attempted.length > 0) {
    statements.push(update({ failing_since: now }, 'failing_since IS NULL'));
  }
  const disabled_reason = disabledReason(progress);
  if (disabled_reason) {
    statements.push(update({ status: 'disabled', disabled_reason, disabled_at: now }, `status = 'enabled'`));
  }
  return statements;
}

function disabledReason({ endpoint, now, attempted }: Progress): Endpoint['disabled_reason'] {
  if (attempted.some(({ outcome }) => outcome.statusCode === GONE)) return 'gone';
  const failingMs = now.getTime() - (endpoint.failing_since ?? now).getTime();
  return attempted.length > 0 && failingMs > DISABLE_AFTER_MS && !hasSuccess(attempted) ? 'failing' : null;
}

function hasSuccess(attempted: Attempted[]): boolean {
  return attempted.some(({ outcome }) => isSuccess(outcome.statusCode));
}
