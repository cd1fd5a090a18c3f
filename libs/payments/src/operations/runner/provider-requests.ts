import { currencyDecimals, toMinorUnits } from '../../model/money.js';
import type {
  Charge,
  ChargeCall,
  CheckCall,
  Money,
  PaymentProvider,
  ProviderAnswer,
  Refund,
} from '../../model/provider.js';
import type { Payment } from '../../model/payment.entity.js';
import type { Operation } from '../../model/operation.entity.js';

// Which member of a provider each kind of operation calls, and with what.

export function sendOperation(
  provider: PaymentProvider,
  payment: Payment,
  operation: Operation,
  call: ChargeCall,
): Promise<ProviderAnswer> {
  const { id, kind, reason, amount } = operation;
  switch (kind) {
    case 'charge':
      return provider.charge(toCharge(payment), call);
    case 'capture':
      return provider.capture!({ id, ...toMoney(amount!, payment), charge: toCharge(payment) }, call);
    case 'cancel':
      return provider.cancel!({ id, reason, charge: toCharge(payment) }, call);
    case 'refund':
      return provider.refund!(toRefund(payment, operation), call);
  }
}

export function checkOperation(
  provider: PaymentProvider,
  payment: Payment,
  operation: Operation,
  call: CheckCall,
): Promise<ProviderAnswer> {
  if (operation.kind !== 'refund') return provider.check(toCharge(payment), call);
  // Such a provider only reports by webhook the refunds that are made in its own dashboard.
  if (!provider.checkRefund) return Promise.resolve({ status: 'processing' });
  return provider.checkRefund(toRefund(payment, operation), call);
}

function toCharge(payment: Payment): Charge {
  const { amount, minorUnits, currency } = toMoney(payment.amount!, payment);
  return {
    id: payment.id,
    amount,
    minorUnits,
    currency,
    paymentMethod: payment.payment_method!,
    reference: payment.payment_ref_no!,
    metadata: payment.metadata,
    capture: payment.capture,
    returnUrl: payment.return_url,
    providerId: payment.provider_id,
  };
}

function toRefund(payment: Payment, { id, amount, reason, metadata, provider_id }: Operation): Refund {
  const { minorUnits, currency } = toMoney(amount!, payment);
  const charge = toCharge(payment);
  return { id, amount: amount!, minorUnits, currency, reason, metadata, providerId: provider_id, charge };
}

function toMoney(amount: string, { currency }: Payment): Money {
  return {
    amount,
    minorUnits: String(toMinorUnits(amount, currencyDecimals(currency!)!)),
    currency: currency!,
  };
}
