import { toMinorUnits } from '../money.js';

// Stripe's units are not those of ISO 4217: it wants ISK and UGX in hundredths, and MGA whole.
const WHOLE = new Set('BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF'.split(' '));
const THOUSANDTHS = new Set('BHD JOD KWD OMR TND'.split(' '));

export function stripeDecimals(currency: string): number {
  if (WHOLE.has(currency)) return 0;
  return THOUSANDTHS.has(currency) ? 3 : 2;
}

/** The integer that Stripe takes for an amount, or undefined if there is no exact one. */
export function toStripeAmount(amount: string, currency: string): number | undefined {
  const units = Number(toMinorUnits(amount, stripeDecimals(currency)));
  return Number.isSafeInteger(units) ? units : undefined;
}
