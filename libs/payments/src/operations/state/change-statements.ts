import { columnSql, insertSql } from '#platform';
import { Payment } from '../../model/payment.entity.js';
import { TimelineRow } from '../../model/timeline-row.entity.js';
import { TotalsChange } from '../../totals/totals-change.js';
import { Operation } from '../../model/operation.entity.js';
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
 * A few statements, however many payments change. The timeline comes first, because its key refuses a change that
 * was decided on a stale revision. The rows are sorted, so that transactions take those keys in one order.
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
    ...updatePayments(changes),
    ...(operations.length > 0 ? [`${insertSql(Operation, operations)} ${UPDATE_EXISTING}`] : []),
    ...totalsOf(changes).statements(),
  ];
}

/** One statement for the payments that change in the same columns, as those do that are at the same step. */
function updatePayments(changes: PaymentChange[]): string[] {
  const groups = new Map<number, PaymentChange[]>();
  for (const change of changes) {
    const { before, payment } = change;
    let changed = 0;
    PAYMENT_COLUMNS.forEach((column, place) => {
      if (payment[column] !== before.payment[column]) changed |= 1 << place;
    });
    const group = groups.get(changed);
    if (group) group.push(change);
    else groups.set(changed, [change]);
  }
  return [...groups].flatMap(([changed, group]) => {
    const [before, after] = [group.map((each) => each.before.payment), group.map(({ payment }) => payment)];
    const ids = after.map(({ payment_id }) => payment_id).join();
    const columns = PAYMENT_COLUMNS.filter((_, place) => changed & (1 << place));
    const assignments = columns.map((column) => `${column} = ${valueByRow(after, ids, column)}`);
    const isAsRead = `id = ${valueByRow(before, ids, 'id')} AND revision = ${valueByRow(before, ids, 'revision')}`;
    return [
      `UPDATE payments FORCE INDEX (PRIMARY) SET ${assignments.join()} WHERE payment_id IN (${ids}) AND ${isAsRead}`,
      collideUnlessUpdated(after),
    ];
  });
}

/**
 * After MySQL has lost commits, a row may be older than the one that was read, gone, or another payment's. This
 * then repeats a key of the timeline, which undoes the transaction as any stale revision does.
 */
function collideUnlessUpdated(payments: Payment[]): string {
  const [{ payment_id, revision }] = payments;
  return `INSERT INTO payment_events (payment_id, revision, happened_at, entry)
    SELECT ${payment_id}, ${revision}, NOW(), '{}' FROM DUAL WHERE ROW_COUNT() <> ${payments.length}`;
}

/** INTERVAL finds a row's place among the ascending ids by binary search, where a CASE would try them one by one. */
function valueByRow(payments: Payment[], ids: string, column: keyof Payment): string {
  const first = payments[0][column];
  if (payments.every((payment) => payment[column]?.valueOf() === first?.valueOf())) {
    return columnSql(Payment, column, first);
  }
  const values = payments.map((payment) => columnSql(Payment, column, payment[column]));
  return `ELT(INTERVAL(payment_id, ${ids}), ${values.join()})`;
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
