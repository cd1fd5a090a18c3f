import type { PaymentView } from '#topology';
import { idDigits } from './payment-id.js';
import type { Payment } from './storage/payment.entity.js';

export function toView(payment: Payment): PaymentView {
  return {
    id: payment.id,
    payment_id: Number(payment.payment_id),
    status: payment.status,
    status_reason: payment.status_reason,
    // Null also for the zero dates that an adopted table may hold.
    payment_date: payment.payment_date?.toJSON() ?? null,
    first_name: payment.first_name,
    last_name: payment.last_name,
    payment_mode: payment.payment_mode,
    payment_ref_no: payment.payment_ref_no,
    amount: payment.amount,
    currency: payment.currency,
    metadata: payment.metadata,
    provider: payment.provider,
    payment_method: payment.payment_method,
    provider_id: payment.provider_id,
  };
}

/** Revision 0 is the storing of the payment. */
export function eventId(paymentId: string, revision: number): string {
  return `evt_${idDigits(paymentId)}_${revision}`;
}
