import { sqlValue } from '#platform';
import { COUNTED_STATUSES, HAS_DATE, toDateText } from '../model/payment-sql.js';

const SECONDS_BEFORE_1970 = 62_167_219_200;

/** The seconds since 1970 from `start` up to, but not including, `end`. */
export interface Interval {
  start: number;
  end: number;
}

/**
 * A SELECT of all that the totals count, read from the rows themselves. Its columns are `moment` (in seconds since
 * 1970), `currency`, `status`, `payment_mode`, `payments`, `amount` and `refunded`. TotalsChange applies the same rules.
 */
export function countedRows(interval?: Interval): string {
  return `
    SELECT CAST(TO_SECONDS(payment_date) AS SIGNED) - ${SECONDS_BEFORE_1970} AS moment,
      COALESCE(currency, '') AS currency, CAST(status AS CHAR(20) CHARACTER SET ascii) AS status,
      COALESCE(payment_mode, '') AS payment_mode, 1 AS payments,
      COALESCE(IF(status = 'succeeded', amount_captured, NULL), amount, 0) AS amount, 0 AS refunded
    FROM payments ${interval ? 'FORCE INDEX (by_status)' : ''}
    WHERE status IN (${sqlValue(COUNTED_STATUSES)}) AND ${HAS_DATE} AND ${within('payment_date', interval)}
    UNION ALL
    SELECT CAST(TO_SECONDS(refund.created_at) AS SIGNED) - ${SECONDS_BEFORE_1970}, COALESCE(payment.currency, ''),
      CAST(IF(payment.provider IS NULL, 'recorded', 'succeeded') AS CHAR(20) CHARACTER SET ascii),
      COALESCE(payment.payment_mode, ''), 0, 0, refund.amount
    FROM payment_operations AS refund STRAIGHT_JOIN payments AS payment ON payment.payment_id = refund.payment_id
    WHERE refund.kind = 'refund' AND refund.status = 'succeeded' AND ${within('refund.created_at', interval)}`;
}

function within(column: string, interval?: Interval): string {
  if (!interval) return 'TRUE';
  const [start, end] = [interval.start, interval.end].map((seconds) => toDateText(new Date(seconds * 1000)));
  return `${column} >= '${start}' AND ${column} < '${end}'`;
}
