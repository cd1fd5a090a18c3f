import { escape } from 'mysql2';
import { idDigits } from '../payment-id.js';
import { firstStatus } from '../transitions.js';
import type { Payment } from './payment.entity.js';
import { sqlTime } from './sql-time.js';
import { countIn, TotalsChange } from './totals-change.js';

const USUAL_COLUMNS = 'id,payment_date,first_name,last_name,payment_mode,payment_ref_no,amount,currency';
/** Left out where no row of a batch needs them, since MySQL takes as long over a NULL as over any value. */
const EXTRA_COLUMNS = ',metadata,provider,payment_method,status';

type Later =
  | 'payment_id'
  | 'payment_date'
  | 'status'
  | 'status_reason'
  | 'provider_id'
  | 'charge_started_at'
  | 'revision';

export interface NewPayment extends Omit<Payment, Later> {
  amount: string;
  /** Milliseconds since 1970. */
  acceptedAt: number;
}

export function insertStatements(payments: NewPayment[]): string[] {
  const totals = new TotalsChange();
  const hasExtras = payments.some((each) => each.metadata ?? each.provider ?? each.payment_method);
  const columns = hasExtras ? USUAL_COLUMNS + EXTRA_COLUMNS : USUAL_COLUMNS;
  let second = NaN;
  let time = '';
  let day = '';
  const rows = payments.map((payment) => {
    if (second !== Math.floor(payment.acceptedAt / 1000)) {
      second = Math.floor(payment.acceptedAt / 1000);
      time = sqlTime(new Date(second * 1000));
      day = time.slice(1, 11);
    }
    countIn(totals.of(day, payment.currency, firstStatus(payment.provider)), payment.amount);
    return (
      `(x'${idDigits(payment.id)}',${time},${escape(payment.first_name)},${escape(payment.last_name)},` +
      `${escape(payment.payment_mode)},${escape(payment.payment_ref_no)},${escape(payment.amount)},` +
      `${escape(payment.currency)}${hasExtras ? extrasOf(payment) : ''})`
    );
  });
  return [`INSERT INTO payments (${columns}) VALUES ${rows.join()}`, ...totals.statements()];
}

function extrasOf({ metadata, provider, payment_method }: NewPayment): string {
  const json = metadata && JSON.stringify(metadata);
  return `,${escape(json)},${escape(provider)},${escape(payment_method)},'${firstStatus(provider)}'`;
}
