import { sqlValue } from '#platform';
import { toTenThousandths } from '../model/money.js';
import { COUNTED_STATUSES, HAS_DATE, isValidDate } from '../model/payment-sql.js';
import type { Payment } from '../model/payment.entity.js';
import { SumsChange } from './sums-change.js';
import { quarterHourOf, secondsSql, type SumsTable, withinSql } from './sums-table.js';

/** `rows` states in SQL the same rules that `TotalsChange` applies. */
export const PAYMENT_TOTALS: SumsTable = {
  name: 'payment_totals_by_period',
  groups: ['currency', 'status', 'payment_mode'],
  sums: ['payments', 'amount', 'refunded'],
  rows: (interval) => `
    SELECT ${secondsSql('payment_date')} AS moment,
      COALESCE(currency, '') AS currency, CAST(status AS CHAR(20) CHARACTER SET ascii) AS status,
      COALESCE(payment_mode, '') AS payment_mode, 1 AS payments,
      COALESCE(IF(status = 'succeeded', amount_captured, NULL), amount, 0) AS amount, 0 AS refunded
    FROM payments ${interval ? 'FORCE INDEX (by_status)' : ''}
    WHERE status IN (${sqlValue(COUNTED_STATUSES)}) AND ${HAS_DATE} AND ${withinSql('payment_date', interval)}
    UNION ALL
    SELECT ${secondsSql('refund.created_at')}, COALESCE(payment.currency, ''),
      CAST(IF(payment.provider IS NULL, 'recorded', 'succeeded') AS CHAR(20) CHARACTER SET ascii),
      COALESCE(payment.payment_mode, ''), 0, 0, refund.amount
    FROM payment_operations AS refund STRAIGHT_JOIN payments AS payment ON payment.payment_id = refund.payment_id
    WHERE refund.kind = 'refund' AND refund.status = 'succeeded' AND ${withinSql('refund.created_at', interval)}`,
};

/** What one transaction adds to the totals. A sign of -1 takes out what was counted before. */
export class TotalsChange extends SumsChange {
  constructor() {
    super(PAYMENT_TOTALS);
  }

  countPayment(payment: Payment, sign: 1 | -1): void {
    const { payment_date, currency, status, payment_mode } = payment;
    if (status === 'rejected' || !isValidDate(payment_date)) return;
    const amount = (status === 'succeeded' ? payment.amount_captured : null) ?? payment.amount;
    const units = toTenThousandths(amount ?? '0');
    this.add({
      moment: quarterHourOf(payment_date),
      group: [currency, status, payment_mode],
      count: sign,
      amounts: [sign === 1 ? units : -units, 0n],
    });
  }

  /** A refund counts under the status in which its payment's money came in, which no later change can alter. */
  countRefund(payment: Payment, amount: string, createdAt: Date, sign: 1 | -1): void {
    this.add({
      moment: quarterHourOf(createdAt),
      group: [payment.currency, payment.provider === null ? 'recorded' : 'succeeded', payment.payment_mode],
      count: 0,
      amounts: [0n, BigInt(sign) * toTenThousandths(amount)],
    });
  }
}
