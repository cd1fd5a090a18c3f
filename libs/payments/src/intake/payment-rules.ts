import type { FieldError } from '#platform';
import type { Providers } from '../providers/providers.js';
import { chargeErrors } from './charge-rules.js';
import type { AcceptedPayment } from '../model/payment-codec.js';

/** What is wrong with a payment whose fields are each valid on their own. */
export function paymentErrors(payment: AcceptedPayment, hasKey: boolean, providers: Providers): FieldError[] {
  const errors = chargeErrors(payment, hasKey, providers);
  if (payment.provider !== undefined && payment.payment_date !== undefined) {
    errors.push({ pointer: '/payment_date', detail: 'payment_date cannot be given with a provider' });
  }
  return errors;
}
