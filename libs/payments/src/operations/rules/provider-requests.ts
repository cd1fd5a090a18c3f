import { currencyDecimals, toMinorUnits } from '../../model/money.js';
import type { Charge, Money, Refund } from '../../model/provider.js';
import type { Payment } from '../../model/payment.entity.js';
import type { Operation } from '../../model/operation.entity.js';

// Stored rows as the arguments that a provider's members get.

export function toCharge(payment: Payment): Charge {
  const { amount, minorUnits, currency } = toMoney(payment.amount!, payment);
  return {
    id: payment.id,
    amount,
    minorUnits,
    currency,
    paymentMethod: payment.payment_method ?? '',
    reference: payment.payment_ref_no!,
    orderRef: payment.order_ref ?? undefined,
    metadata: payment.metadata,
    capture: payment.capture,
    returnUrl: payment.return_url,
    providerId: payment.provider_id,
    data: payment.provider_data ?? undefined,
    checkout: payment.checkout ?? undefined,
    cancelUrl: payment.cancel_url ?? undefined,
    savePaymentMethod: payment.save_payment_method ?? undefined,
    customer: payment.customer ?? undefined,
    options: payment.provider_options ?? undefined,
  };
}

export function toRefund(payment: Payment, { id, amount, reason, metadata, provider_id }: Operation): Refund {
  const { minorUnits, currency } = toMoney(amount!, payment);
  const charge = toCharge(payment);
  return { id, amount: amount!, minorUnits, currency, reason, metadata, providerId: provider_id, charge };
}

export function toMoney(amount: string, { currency }: Payment): Money {
  return {
    amount,
    minorUnits: String(toMinorUnits(amount, currencyDecimals(currency!)!)),
    currency: currency!,
  };
}
