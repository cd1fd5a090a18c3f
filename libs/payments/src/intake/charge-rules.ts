import type { FieldError } from '#platform';
import type { PaymentMessage } from '#topology';
import { currencyDecimals, toMinorUnits } from '../money.js';
import type { Providers } from '../providers/providers.js';

/** Why a payment cannot be charged through the provider that it names, if it names one. */
export function chargeErrors(message: PaymentMessage, hasKey: boolean, providers: Providers): FieldError[] {
  const [, , , , , amount, currency, , name, paymentMethod] = message;
  const errors: FieldError[] = [];
  if (name == null) return errors;
  const refuse = (field: string, problem: string): number =>
    errors.push({ pointer: `/${field}`, detail: `${field} ${problem}` });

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
  if (paymentMethod == null) refuse('payment_method', 'is required with a provider');
  if (currency == null) {
    refuse('currency', 'is required with a provider');
  } else {
    const decimals = Math.min(currencyDecimals(currency)!, provider?.decimals?.(currency) ?? Infinity);
    if (toMinorUnits(amount, decimals) === undefined) {
      refuse(
        'amount',
        `must have ${decimals ? `at most ${decimals}` : 'no'} decimals to be charged in ${currency}`,
      );
    }
  }
  return errors;
}
