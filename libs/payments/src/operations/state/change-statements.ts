import { columnSql, insertSql } from '#platform';
import { Payment } from '../../storage/payment.entity.js';
import { TimelineRow } from '../../storage/timeline-row.entity.js';
import { TotalsChange } from '../../totals/totals-change.js';
import { Operation } from './operation.entity.js';
import type { PaymentChange } from './payment-change.js';

const PAYMENT_COLUMNS = [
  'revision',
  'status',
  'status_reason',
  'provider_id',
  'charge_started_at',
  'next_action',
  'amount_captured',
  'amount_refunded',
  'dispute',
  'updated_at',
] as const satisfies (keyof Payment)[];

const OPERATION_COLUMNS = [
  'status',
  'status_reason',
  'amount',
  'operator',
  'provider_id',
  'updated_at',
  'started_at',
  'acknowledged_at',
] as const satisfies (keyof Operation)[];

const UPDATE_EXISTING = `ON DUPLICATE KEY UPDATE ${OPERATION_COLUMNS.map((name) => `${name} = VALUES(${name})`).join()}`;

/**
 * One statement for each table, however many payments change. The timeline comes first, because its key refuses
 * a change that was decided on a stale revision. The rows are sorted, so that transactions lock them in one order.
 */
export function changeStatements(unsorted: PaymentChange[]): string[] {
  const changes = unsorted.toSorted((a, b) => Number(a.payment.payment_id) - Number(b.payment.payment_id));
  const timeline = changes.flatMap(({ before: { payment }, entries, at }) =>
    entries.map((entry, index) => ({
      payment_id: payment.payment_id,
      revision: payment.revision + index + 1,
      happened_at: at,
      entry,
    })),
  );
  const operations = changes.flatMap(({ before, operations }) =>
    operations.filter((operation, index) => operation !== before.operations[index]),
  );
  return [
    insertSql(TimelineRow, timeline),
    updatePayments(changes),
    ...(operations.length > 0 ? [`${insertSql(Operation, operations)} ${UPDATE_EXISTING}`] : []),
    ...totalsOf(changes).statements(),
  ];
}

function updatePayments(changes: PaymentChange[]): string {
  const assignments = PAYMENT_COLUMNS.flatMap((column) => assignment(changes, column) ?? []);
  const ids = changes.map(({ payment }) => payment.payment_id);
  return `UPDATE payments FORCE INDEX (PRIMARY) SET ${assignments.join()} WHERE payment_id IN (${ids.join()})`;
}

/** The commonest value goes without a branch of its own, since MySQL tries the branches one by one for each row. */
function assignment(changes: PaymentChange[], column: keyof Payment): string | undefined {
  const unchanged = Symbol();
  const groups = new Map<unknown, { sql: string; ids: string[] }>();
  for (const { before, payment } of changes) {
    const value = payment[column];
    const key =
      value === before.payment[column] ? unchanged : value instanceof Date ? value.getTime() : value;
    const group = groups.get(key);
    if (group) group.ids.push(payment.payment_id);
    else
      groups.set(key, {
        sql: key === unchanged ? column : columnSql(Payment, column, value),
        ids: [payment.payment_id],
      });
  }
  const [commonest, ...others] = [...groups.values()].sort((a, b) => b.ids.length - a.ids.length);
  if (others.length === 0) return groups.has(unchanged) ? undefined : `${column} = ${commonest.sql}`;
  const branches = others.map(({ sql, ids }) =>
    ids.length === 1
      ? `WHEN payment_id = ${ids[0]} THEN ${sql}`
      : `WHEN payment_id IN (${ids.join()}) THEN ${sql}`,
  );
  return `${column} = CASE ${branches.join(' ')} ELSE ${commonest.sql} END`;
}

function totalsOf(changes: PaymentChange[]): TotalsChange {
  const totals = new TotalsChange();
  for (const { before, payment, operations } of changes) {
    if (
      payment.status !== before.payment.status ||
      payment.amount_captured !== before.payment.amount_captured
    ) {
      totals.replace(before.payment, payment);
    }
    for (const [index, { kind, status, amount, created_at }] of operations.entries()) {
      const wasPaid = before.operations[index]?.status === 'succeeded';
      if (kind !== 'refund' || wasPaid === (status === 'succeeded')) continue;
      totals[wasPaid ? 'removeRefund' : 'addRefund'](payment, { amount: amount!, at: created_at });
    }
  }
  return totals;
}
