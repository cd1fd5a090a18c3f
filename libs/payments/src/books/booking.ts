import { insertSql } from '#platform';
import { DEFAULT_CLIENT } from '#topology';
import { fromTenThousandths } from '../model/money.js';
import type { NewPayment } from '../model/new-payment.js';
import { FIRST_PAYMENT_ID, paymentIdSql } from '../model/payment-hooks.js';
import type { Payment } from '../model/payment.entity.js';
import { groupAlike } from '../totals/alike-payments.js';
import { SumsChange } from '../totals/sums-change.js';
import { addToSumsSql, quarterHourOf, secondsSql, SPANS_SQL } from '../totals/sums-table.js';
import { Movement, type MovementKind, WITHOUT_PAYMENT } from './entities.js';
import { MOVEMENT_SUMS } from './movement-sources.js';

/**
 * The lock lasts until the commit. So a closing either waits for this booking, or has committed and is seen here,
 * and no movement appears in a period after it was closed.
 */
const READ_CLOSED_UNTIL =
  'SET @closed_until = (SELECT closed_until FROM payment_books WHERE id = 1 LOCK IN SHARE MODE)';

export interface NewMovement {
  payment?: Pick<Payment, 'payment_id' | 'client' | 'payment_mode'>;
  number: string;
  kind: MovementKind;
  /** In ten-thousandths. Money in is positive. */
  amount: bigint;
  currency: string | null;
  provider: string | null;
  sourceId: string | null;
  movedAt: Date;
  /** When Paybelt learned of it. */
  learnedAt: Date;
}

/** The statements that store these movements and add them to the sums. */
export function bookMovements(movements: readonly NewMovement[]): string[] {
  if (movements.length === 0) return [];
  const sums = new SumsChange(MOVEMENT_SUMS);
  const times: string[] = [];
  const rows = movements.map(({ payment, number, kind, amount, currency, provider, sourceId, ...time }) => {
    // A provider's clock may be ahead of ours.
    const [movedAt, learnedAt] = [new Date(Math.min(+time.movedAt, +time.learnedAt)), time.learnedAt];
    times.push(dateSql(bookedAtSql(Math.floor(+movedAt / 1000), Math.floor(+learnedAt / 1000))));
    sums.add({
      moment: bookedAtSql(quarterHourOf(movedAt), quarterHourOf(learnedAt)),
      group: [currency, kind, provider, payment?.client, payment?.payment_mode],
      count: 1,
      amounts: [amount],
    });
    const payment_id = payment?.payment_id ?? WITHOUT_PAYMENT;
    return {
      payment_id,
      number,
      kind,
      amount: fromTenThousandths(amount),
      currency,
      provider,
      source_id: sourceId,
    };
  });
  const insert = insertSql<Movement>(Movement, rows, { booked_at: (index) => times[index] });
  return [READ_CLOSED_UNTIL, insert, ...sums.statements()];
}

/**
 * Follows the INSERT of these payments. Each recorded one is summed at its own date. If that is closed already, it
 * then gets a stored movement, and is moved in the sums to when that is booked.
 */
export function bookNewPayments(payments: readonly NewPayment[]): string[] {
  const sums = new SumsChange(MOVEMENT_SUMS);
  let earliest = Infinity;
  for (const { payment, moment, count, amount } of groupAlike(payments)) {
    if (payment.status !== 'recorded') continue;
    earliest = Math.min(earliest, moment);
    const group = [payment.currency, 'payment', null, payment.client ?? DEFAULT_CLIENT, payment.payment_mode];
    sums.add({ moment, group, count, amounts: [amount] });
  }
  if (earliest === Infinity) return [];
  const [moved, learned] = ['payment_date', 'COALESCE(accepted_at, payment_date)'].map(secondsSql);
  const booked = `GREATEST(${learned}, @closed_until)`;
  const rows = `payment_id BETWEEN ${FIRST_PAYMENT_ID} AND ${paymentIdSql(payments.length - 1)}`;
  // The first condition is the same for every row, so MySQL reads none unless some payment is late.
  const isLate = `${earliest} < @closed_until AND ${moved} < @closed_until AND status = 'recorded' AND ${rows}`;
  const moveInSums = `SELECT spans.span, FLOOR(IF(sign = 1, ${booked}, ${moved}) / spans.span),
    COALESCE(currency, ''), 'payment', '', client, payment_mode, sign, sign * amount
    FROM payments, ${SPANS_SQL}, (SELECT 1 AS sign UNION ALL SELECT -1) AS signs WHERE ${isLate}`;
  return [
    READ_CLOSED_UNTIL,
    storeFirstMovementsSql(dateSql(booked), isLate),
    ...sums.statements(),
    addToSumsSql(MOVEMENT_SUMS, moveInSums),
  ];
}

/** Stores the first movements of the recorded payments that meet `condition`. The sums hold them already. */
export function storeFirstMovementsSql(bookedAt: string, condition: string): string {
  return `INSERT INTO payment_movements (payment_id, number, kind, amount, currency, booked_at)
    SELECT payment_id, 0, 'payment', COALESCE(amount, 0), currency, ${bookedAt} FROM payments WHERE ${condition}
    ON DUPLICATE KEY UPDATE number = 0`;
}

/** When the money moved, or if that is closed, when Paybelt learned of it, and at the earliest the first open second. */
function bookedAtSql(moved: number, learned: number): string {
  return `IF(${moved} < @closed_until, GREATEST(${learned}, @closed_until), ${moved})`;
}

function dateSql(seconds: string): string {
  return `TIMESTAMP'1970-01-01 00:00:00' + INTERVAL ${seconds} SECOND`;
}
