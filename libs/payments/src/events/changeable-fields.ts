import type { Payment } from '../model/payment.entity.js';
import { firstStatus } from '../model/transitions.js';

/** The fields that can change once a payment is stored, as a new payment has them. */
const AT_FIRST = {
  status_reason: null,
  provider_id: null,
  amount_captured: null,
  amount_refunded: '0.0000',
  dispute: null,
  saved_payment_method: null,
} satisfies Partial<Payment>;

const NAMES = Object.keys(AT_FIRST) as (keyof typeof AT_FIRST)[];

/** What the log keeps of a payment: its status, and the fields that differ from those of a new payment. */
export function changeableFieldsOf(payment: Payment): Record<string, unknown> {
  const fields: Record<string, unknown> = { status: payment.status };
  for (const name of NAMES) if (payment[name] !== AT_FIRST[name]) fields[name] = payment[name];
  return fields;
}

/** The payment as it was after a change that the log holds. */
export function asItWas(payment: Payment, fields: Partial<Payment>, at: Date): Payment {
  return { ...payment, ...AT_FIRST, ...fields, updated_at: at };
}

/** The payment as it was when it was stored. A rejected payment never changes. */
export function asItWasStored(payment: Payment): Payment {
  if (payment.status === 'rejected') return payment;
  return { ...payment, ...AT_FIRST, status: firstStatus(payment.provider), updated_at: null };
}
