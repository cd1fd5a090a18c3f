import type { AcceptedPayment, IntakeNotes } from './payment-codec.js';
import { splitId } from './payment-id.js';
import { firstStatus } from './transitions.js';

export const KEY_REUSED = 'idempotency_key_reused';

/** A payment's row as it is about to be inserted. Columns that are undefined get their default. */
export interface NewPayment extends Omit<AcceptedPayment, 'payment_date'> {
  id: string;
  status: 'recorded' | 'pending' | 'rejected';
  status_reason?: string;
  payment_date: Date;
  accepted_at?: Date;
  key_conflict?: string;
  /** Only for a charge that the provider is known to have. */
  charge_started_at?: Date;
  livemode?: boolean;
  /** Its number among the payments that were admitted for its order. */
  order_attempt?: number;
  notes?: IntakeNotes;
}

// Payments of one second share a Date, so that it is written out as SQL once.
let lastSecond = new Date(0);

/** `acceptedAt` is in milliseconds since 1970. */
export function toNewPayment(payment: AcceptedPayment, id: string, acceptedAt: number): NewPayment {
  const second = acceptedAt - (acceptedAt % 1000);
  if (lastSecond.getTime() !== second) lastSecond = new Date(second);
  const ownDate = payment.payment_date;
  return {
    id,
    status: firstStatus(payment.provider ?? null),
    accepted_at: ownDate === undefined ? undefined : lastSecond,
    ...payment,
    payment_date: ownDate === undefined ? lastSecond : new Date(ownDate),
  };
}

/** The row of a payment whose idempotency key names another payment. */
export function asRejected(payment: NewPayment): NewPayment {
  const key_conflict = splitId(payment.id).fingerprint;
  return { ...payment, status: 'rejected', status_reason: KEY_REUSED, key_conflict };
}
