import type { FieldError } from '#platform';
import { decimalsProblem } from '../operations/rules/admission.js';
import type { Providers } from '../providers/providers.js';
import type { AcceptedPayment } from '../model/payment-codec.js';

/** Why a payment cannot be charged through the provider that it names, or needs one and names none. */
export function chargeErrors(payment: AcceptedPayment, hasKey: boolean, providers: Providers): FieldError[] {
  const { provider: name, amount, currency } = payment;
  const errors: FieldError[] = [];
  const refuse = (field: string, problem: string): void =>
    void errors.push({ pointer: `/${field}`, detail: `${field} ${problem}` });
  if (name === undefined) {
    if (payment.capture !== undefined) refuse('capture', 'can be manual only with a provider');
    if (payment.return_url !== undefined) refuse('return_url', 'needs a provider');
    return errors;
  }

  const provider = providers.named(name);
  if (!provider) {
    const known = providers.all.map((each) => each.name).join(', ');
    refuse('provider', known ? `must be one of: ${known}` : 'is unknown: no provider is set up');
  } else if (!hasKey) {
    refuse(
      'provider',
      'needs an Idempotency-Key (in a batch, or idempotency_key), so that a retry cannot charge twice',
    );
  }
  if (provider && payment.capture === 'manual' && !provider.capture) {
    refuse('capture', `cannot be manual: the provider ${name} has no capture()`);
  }
  if (payment.payment_method === undefined) refuse('payment_method', 'is required with a provider');
  if (currency === undefined) {
    refuse('currency', 'is required with a provider');
    return errors;
  }
  const problem = decimalsProblem(amount, currency, provider);
  const refused = problem ? { field: 'amount', problem } : provider?.validate?.({ amount, currency });
  if (refused) refuse(refused.field, refused.problem);
  return errors;
}
