import { canonicalAmount, type Money } from '#payments';
import type { Amount } from './objects.js';

/** PayPal takes no fractions of these, although ISO 4217 gives HUF and TWD two decimals. */
const WHOLE = ['HUF', 'JPY', 'TWD'];

export const CURRENCIES = [
  ...WHOLE,
  ...'AUD BRL CAD CHF CNY CZK DKK EUR GBP HKD ILS MXN MYR NOK NZD PHP PLN RUB SEK SGD THB USD'.split(' '),
];

export function payPalDecimals(currency: string): number {
  return WHOLE.includes(currency) ? 0 : 2;
}

/** Undefined if PayPal has no exact amount for it. */
export function toPayPalAmount({ amount, currency }: Pick<Money, 'amount' | 'currency'>): Amount | undefined {
  const [whole, fraction] = canonicalAmount(amount).split('.');
  const decimals = payPalDecimals(currency);
  if (/[1-9]/.test(fraction.slice(decimals))) return undefined;
  return {
    currency_code: currency,
    value: decimals === 0 ? whole : `${whole}.${fraction.slice(0, decimals)}`,
  };
}

/** Leaves out the sign, which PayPal gives the amount of a reversal. */
export function moneyOf({ value, currency_code }: Amount): Pick<Money, 'amount' | 'currency'> {
  return { amount: canonicalAmount(value.replace(/^-/, '')), currency: currency_code };
}
