import { escape } from 'mysql2';
import type { TimelineEntry } from '../timeline.js';
import { TotalsChange } from '../totals/totals-change.js';
import type { Payment } from './payment.entity.js';
import { sqlTime } from './sql-time.js';

export interface Change {
  before: Payment;
  after: Payment;
  entries: TimelineEntry[];
}

/** The timeline comes first: its key refuses a change that was decided on a stale revision. */
export function changeStatements(changes: Change[], now: Date): string[] {
  changes.sort((a, b) => Number(a.before.payment_id) - Number(b.before.payment_id));
  const time = sqlTime(now);
  const rows = changes.flatMap(({ before, entries }) =>
    entries.map(
      (entry, index) =>
        `(${before.payment_id},${before.revision + index + 1},${time},${escape(JSON.stringify(entry))})`,
    ),
  );
  return [
    `INSERT INTO payment_events (payment_id, revision, happened_at, entry) VALUES ${rows.join()}`,
    update(changes),
    ...totals(changes).statements(),
  ];
}

function update(changes: Change[]): string {
  // Payments that get the same value share a branch, which keeps the statement short.
  function assignment<Column extends keyof Payment>(
    column: Column,
    toSql: (value: Payment[Column]) => string = (value) => escape(value as string),
  ): string[] {
    const idsByValue = new Map<Payment[Column], string[]>();
    for (const { before, after } of changes) {
      if (after[column] === before[column]) continue;
      const ids = idsByValue.get(after[column]);
      if (ids) ids.push(after.payment_id);
      else idsByValue.set(after[column], [after.payment_id]);
    }
    const branches = [...idsByValue].map(
      ([value, ids]) => `WHEN payment_id IN (${ids.join()}) THEN ${toSql(value)}`,
    );
    return branches.length > 0 ? [`${column} = CASE ${branches.join(' ')} ELSE ${column} END`] : [];
  }

  const assignments = [
    ...assignment('revision'),
    ...assignment('status'),
    ...assignment('status_reason'),
    ...assignment('provider_id'),
    ...assignment('charge_started_at', sqlTime),
  ];
  const ids = changes.map(({ after }) => after.payment_id);
  return `UPDATE payments FORCE INDEX (PRIMARY) SET ${assignments.join()} WHERE payment_id IN (${ids.join()})`;
}

function totals(changes: Change[]): TotalsChange {
  const change = new TotalsChange();
  for (const { before, after } of changes) change.replace(before, after);
  return change;
}
