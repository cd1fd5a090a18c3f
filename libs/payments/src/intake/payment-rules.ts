import type { FieldError } from '#platform';
import type { AcceptedPayment } from '../model/payment-codec.js';
import type { PaymentProvider } from '../model/provider.js';
import { decimalsProblem } from '../operations/rules/admission.js';
import type { Providers } from '../providers/providers.js';

type Refuse = (field: string, problem: string) => void;

const NEED_PROVIDER = [
  'return_url',
  'checkout',
  'save_payment_method',
  'customer',
  'provider_options',
] as const;

/** What is wrong with a payment whose fields are each valid on their own. */
export function paymentErrors(payment: AcceptedPayment, hasKey: boolean, providers: Providers): FieldError[] {
  const errors: FieldError[] = [];
  const refuse: Refuse = (field, problem) =>
    errors.push({ pointer: `/${field}`, detail: `${field} ${problem}` });
  if (payment.checkout === undefined) {
    if (payment.cancel_url !== undefined) refuse('cancel_url', 'needs checkout');
    if (payment.expires_in !== undefined) refuse('expires_in', 'needs checkout');
  }
  if (payment.provider === undefined) {
    if (payment.capture !== undefined) refuse('capture', 'can be manual only with a provider');
    for (const field of NEED_PROVIDER) if (payment[field] !== undefined) refuse(field, 'needs a provider');
    return errors;
  }

  const provider = providers.named(payment.provider);
  if (!provider) {
    const known = providers.all.map((each) => each.name).join(', ');
    refuse('provider', known ? `must be one of: ${known}` : 'is unknown: no provider is set up');
  } else {
    if (!hasKey) {
      refuse(
        'provider',
        'needs an Idempotency-Key (in a batch, or idempotency_key), so that a retry cannot charge twice',
      );
    }
    checkAbilities(payment, provider, refuse);
  }
  checkCharge(payment, provider, refuse);
  return errors;
}

function checkAbilities(payment: AcceptedPayment, provider: PaymentProvider, refuse: Refuse): void {
  const { name, checkouts = [], optionNames = [] } = provider;
  if (payment.capture === 'manual' && !provider.capture) {
    refuse('capture', `cannot be manual: the provider ${name} has no capture()`);
  }
  if (payment.checkout && !checkouts.includes(payment.checkout)) {
    refuse('checkout', `cannot be ${payment.checkout}: the provider ${name} has no such checkout`);
  }
  for (const field of ['save_payment_method', 'customer'] as const) {
    if (payment[field] !== undefined && !provider.savesPaymentMethods) {
      refuse(field, `cannot be given: the provider ${name} saves no payment methods`);
    }
  }
  const unknown = Object.keys(payment.provider_options ?? {}).find((key) => !optionNames.includes(key));
  if (unknown !== undefined) {
    const allowed = optionNames.join(', ') || 'none';
    refuse(
      'provider_options',
      `cannot have ${unknown.slice(0, 100)}: the provider ${name} allows ${allowed}`,
    );
  }
}

function checkCharge(payment: AcceptedPayment, provider: PaymentProvider | undefined, refuse: Refuse): void {
  const { amount, currency, checkout, payment_method: paymentMethod } = payment;
  if (checkout === undefined) {
    if (paymentMethod === undefined)
      refuse('payment_method', 'is required with a provider, unless there is a checkout');
  } else {
    if (paymentMethod !== undefined) refuse('payment_method', 'cannot be given with checkout');
    if (payment.return_url === undefined) refuse('return_url', 'is required with checkout');
  }
  if (payment.payment_date !== undefined) refuse('payment_date', 'cannot be given with a provider');
  if (currency === undefined) return refuse('currency', 'is required with a provider');
  const problem = decimalsProblem(amount, currency, provider);
  if (problem) return refuse('amount', problem);
  const refused = provider?.validate?.({
    amount,
    currency,
    paymentMethod,
    checkout,
    capture: payment.capture ?? 'automatic',
    savePaymentMethod: payment.save_payment_method,
    customer: payment.customer,
    options: payment.provider_options,
  });
  if (refused) refuse(refused.field, refused.problem);
}
