import { columnSql, insertSql } from '#platform';
import { OrderAttempt, orderKey } from '../../model/order-attempt.entity.js';
import { Payment } from '../../model/payment.entity.js';
import { TimelineRow } from '../../model/timeline-row.entity.js';
import { bookingStatements } from '../../books/index.js';
import { Operation } from '../../model/operation.entity.js';
import { auditStatements } from '../../storage/audit-statements.js';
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
  'saved_payment_method',
  'provider_data',
  'updated_at',
] as const satisfies (keyof Payment)[];

const OPERATION_COLUMNS = [
  'status',
  'status_reason',
  'amount',
  'client',
  'operator',
  'provider_id',
  'updated_at',
  'started_at',
  'acknowledged_at',
  'provider',
  'due_at',
  'turn',
  'doubt',
] as const satisfies (keyof Operation)[];

const UPDATE_EXISTING = `ON DUPLICATE KEY UPDATE ${OPERATION_COLUMNS.map((name) => `${name} = VALUES(${name})`).join()}`;

/** A few statements, however many payments change. They fail with a duplicate key if a row is stale or locked. */
export function changeStatements(unsorted: PaymentChange[]): string[] {
  const changes = unsorted.toSorted((a, b) => Number(a.payment.payment_id) - Number(b.payment.payment_id));
  const timeline = changes.flatMap(({ payment, entries, at }) =>
    entries.map((entry, index) => ({
      payment_id: payment.payment_id,
      revision: payment.revision - entries.length + index + 1,
      happened_at: at,
      entry,
    })),
  );
  const operations = changes.flatMap(({ before, operations }) =>
    operations.filter((operation, index) => operation !== before.operations[index]),
  );
  return [
    ...lockAsRead(changes.map(({ before }) => before.payment)),
    insertSql(TimelineRow, timeline),
    ...updatePayments(changes),
    ...(operations.length > 0 ? [`${insertSql(Operation, operations)} ${UPDATE_EXISTING}`] : []),
    ...changes.filter(isLateSuccessOfOrder).map(noteLateSuccess),
    ...auditStatements(changes.flatMap(({ audited }) => audited)),
    ...bookingStatements(changes),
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
  return [...groups].map(([changed, group]) => {
    const payments = group.map(({ payment }) => payment);
    const ids = payments.map(({ payment_id }) => payment_id).join();
    const columns = PAYMENT_COLUMNS.filter((_, place) => changed & (1 << place));
    const assignments = columns.map((column) => `${column} = ${valueByRow(payments, ids, column)}`);
    return `UPDATE payments FORCE INDEX (PRIMARY) SET ${assignments.join()} WHERE payment_id IN (${ids})`;
  });
}

/**
 * Locks the rows without waiting for any. One may be locked by another transaction, have a newer revision, or after
 * a restore be older, gone or another payment's. SQL has no assertion, so the second statement then inserts one key
 * twice, which undoes the transaction.
 */
function lockAsRead(payments: Payment[]): string[] {
  const ids = payments.map(({ payment_id }) => payment_id).join();
  return [
    `SELECT COUNT(*) INTO @as_read FROM payments FORCE INDEX (PRIMARY) WHERE payment_id IN (${ids})
     AND id = ${valueByRow(payments, ids, 'id')} AND revision = ${valueByRow(payments, ids, 'revision')}
     FOR UPDATE SKIP LOCKED`,
    `INSERT INTO payment_events (payment_id, revision, happened_at, entry)
     SELECT -CONNECTION_ID(), 0, NOW(), '{}' FROM (SELECT 1 UNION ALL SELECT 2) AS twice WHERE @as_read <> ${payments.length}`,
  ];
}

function isLateSuccessOfOrder({ before, payment }: PaymentChange): boolean {
  const wasClosed = before.payment.status === 'failed' || before.payment.status === 'canceled';
  return wasClosed && payment.status === 'succeeded' && payment.order_ref !== null;
}

function noteLateSuccess({ payment: { client, order_ref, payment_id } }: PaymentChange): string {
  const key = columnSql(OrderAttempt, 'order_key', orderKey(client, order_ref!));
  return `UPDATE order_attempts SET succeeded_late = 1 WHERE order_key = ${key} AND payment_id = ${payment_id}`;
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
