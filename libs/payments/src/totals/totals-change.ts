import { sqlValue } from '#platform';
import { toTenThousandths } from '../model/money.js';
import { GRIDS, periodOf, QUARTER_HOUR_SECONDS } from './payment-total.entity.js';

export const INSERT_TOTALS =
  'INSERT INTO payment_totals_by_period (span, shift, period, currency, status, payment_mode, payments, amount, refunded)';

export const ADD_TO_EXISTING_TOTALS = `ON DUPLICATE KEY UPDATE ${['payments', 'amount', 'refunded']
  .map(
    (column) => `payment_totals_by_period.${column} = payment_totals_by_period.${column} + VALUES(${column})`,
  )
  .join(', ')}`;

/** A `Date`, or milliseconds since 1970. */
type Time = Date | number;

/** What the totals need to know of a payment. Amounts have four decimals. */
export interface CountedPayment {
  payment_date: Time | null;
  currency: string | null;
  payment_mode: string | null;
  status: string;
  amount: string | null;
  amount_captured?: string | null;
}

export type RefundedPayment = Pick<CountedPayment, 'currency' | 'payment_mode'> & { provider: string | null };

export interface CountedRefund {
  amount: string;
  at: Time;
}

interface Sums {
  payments: number;
  amount: bigint;
  refunded: bigint;
}

interface QuarterHour extends Sums {
  period: number;
  currency: string;
  status: string;
  mode: string;
}

/**
 * What one transaction adds to `payment_totals_by_period`. counted-rows.ts states the same rules in SQL.
 */
export class TotalsChange {
  private readonly quarterHours = new Map<string, QuarterHour>();
  private readonly latestOfMode = new Map<string, QuarterHour>();

  add(payment: CountedPayment): void {
    this.countPayment(payment, 1);
  }

  replace(before: CountedPayment, after: CountedPayment): void {
    this.countPayment(before, -1);
    this.add(after);
  }

  addRefund(payment: RefundedPayment, { amount, at }: CountedRefund): void {
    this.sumsOfRefund(payment, at).refunded += toTenThousandths(amount);
  }

  removeRefund(payment: RefundedPayment, { amount, at }: CountedRefund): void {
    this.sumsOfRefund(payment, at).refunded -= toTenThousandths(amount);
  }

  /** They lock rows that every replica needs, so they belong at the end of their transaction. */
  statements(): string[] {
    const totals = new Map<string, Sums>();
    for (const { period, currency, status, mode, payments, amount, refunded } of this.quarterHours.values()) {
      if (payments === 0 && amount === 0n && refunded === 0n) continue;
      const group = `${sqlValue(currency)},${sqlValue(status)},${sqlValue(mode)}`;
      for (const grid of GRIDS) {
        const key = `${grid.span},${grid.shift},${periodOf(period * QUARTER_HOUR_SECONDS, grid)},${group}`;
        let sums = totals.get(key);
        if (!sums) totals.set(key, (sums = { payments: 0, amount: 0n, refunded: 0n }));
        sums.payments += payments;
        sums.amount += amount;
        sums.refunded += refunded;
      }
    }
    if (totals.size === 0) return [];
    const rows = [...totals].map(
      ([key, sums]) => `(${key},${sums.payments},${toDecimal(sums.amount)},${toDecimal(sums.refunded)})`,
    );
    // The rows are sorted so that two transactions lock them in the same order.
    return [`${INSERT_TOTALS} VALUES ${rows.sort().join()} ${ADD_TO_EXISTING_TOTALS}`];
  }

  private countPayment(payment: CountedPayment, sign: 1 | -1): void {
    const { payment_date, status } = payment;
    // An adopted row may have no date, or a zero date, which arrives as an invalid one.
    if (status === 'rejected' || payment_date === null || Number.isNaN(+payment_date)) return;
    const sums = this.sumsOf(payment, status, payment_date);
    const amount = (status === 'succeeded' ? payment.amount_captured : null) ?? payment.amount;
    const units = amount === null ? 0n : toTenThousandths(amount);
    sums.payments += sign;
    sums.amount += sign === 1 ? units : -units;
  }

  /** A refund counts under the status in which its payment's money came in, which no later change can alter. */
  private sumsOfRefund(payment: RefundedPayment, at: Time): Sums {
    return this.sumsOf(payment, payment.provider === null ? 'recorded' : 'succeeded', at);
  }

  private sumsOf(payment: Pick<CountedPayment, 'currency' | 'payment_mode'>, status: string, at: Time): Sums {
    const period = Math.floor(+at / (QUARTER_HOUR_SECONDS * 1000));
    const currency = payment.currency ?? '';
    const mode = payment.payment_mode ?? '';
    const latest = this.latestOfMode.get(mode);
    // The payments of a batch are often alike, and comparing costs less than building a key.
    if (latest?.period === period && latest.currency === currency && latest.status === status) return latest;
    const key = `${period} ${currency} ${status} ${mode}`;
    let sums = this.quarterHours.get(key);
    if (!sums) {
      sums = { period, currency, status, mode, payments: 0, amount: 0n, refunded: 0n };
      this.quarterHours.set(key, sums);
    }
    this.latestOfMode.set(mode, sums);
    return sums;
  }
}

function toDecimal(tenThousandths: bigint): string {
  if (tenThousandths === 0n) return '0';
  if (tenThousandths < 0n) return `-${toDecimal(-tenThousandths)}`;
  const digits = String(tenThousandths).padStart(5, '0');
  return `${digits.slice(0, -4)}.${digits.slice(-4)}`;
}
