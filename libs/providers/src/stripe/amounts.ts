import { canonicalAmount, type PaymentProvider, toMinorUnits, toTenThousandths } from '#payments';

// The facts in this file are from https://docs.stripe.com/currencies.

const codes = (list: string): Set<string> => new Set(list.split(' '));

// Stripe's units are not those of ISO 4217: it wants ISK in hundredths, and MGA whole.
const WHOLE = codes('BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF');
const THOUSANDTHS = codes('BHD JOD KWD OMR TND');

const UNSUPPORTED = codes(
  'BOV CHE CHW CLF COU CUC CUP ERN IQD IRR KPW LYD MRU MXV SDG SSP STN SYP TMT USN UYI UYW VED VES ' +
    'XAG XAU XBA XBB XBC XBD XDR XPD XPT XSU XTS XUA XXX ZWG',
);

const MINIMUMS = new Map(
  Object.entries({
    '0.30': 'GBP',
    '0.50': 'ARS AUD BRL CAD CHF COP EUR IDR ILS INR NZD PHP RUB SGD USD ZAR',
    '2.00': 'AED MYR PLN RON',
    '2.50': 'DKK',
    '3.00': 'NOK SEK',
    '4.00': 'HKD',
    '10': 'MXN THB',
    '15': 'CZK',
    '50': 'JPY KRW',
    '175': 'HUF',
  }).flatMap(([minimum, list]) => [...codes(list)].map((code) => [code, minimum] as const)),
);

const LARGEST_AMOUNT = 999_999_999_999;

function unitDecimals(currency: string): number {
  if (WHOLE.has(currency)) return 0;
  return THOUSANDTHS.has(currency) ? 3 : 2;
}

/** Stripe counts five currencies in thousandths, but has required their last digit to be 0. */
export function stripeDecimals(currency: string): number {
  return Math.min(unitDecimals(currency), 2);
}

/** The integer that Stripe takes for an amount, or undefined if there is no exact one. */
export function toStripeAmount(amount: string, currency: string): number | undefined {
  const units = Number(toMinorUnits(amount, unitDecimals(currency)));
  return Number.isSafeInteger(units) ? units : undefined;
}

export function fromStripeAmount(units: number, currency: string): string {
  if (units < 0) return `-${fromStripeAmount(-units, currency)}`;
  const decimals = unitDecimals(currency.toUpperCase());
  const digits = String(units).padStart(decimals + 1, '0');
  const point = digits.length - decimals;
  return canonicalAmount(`${digits.slice(0, point)}.${digits.slice(point)}`);
}

export const validateAmount: NonNullable<PaymentProvider['validate']> = ({ amount, currency }) => {
  if (UNSUPPORTED.has(currency)) return { field: 'currency', problem: 'is not one that Stripe takes' };
  if (currency === 'UGX') {
    const problem =
      'cannot be UGX: Stripe documents two units for it, and the wrong one charges 100 times the amount';
    return { field: 'currency', problem };
  }
  const minimum = MINIMUMS.get(currency);
  if (minimum && toTenThousandths(amount) < toTenThousandths(canonicalAmount(minimum))) {
    return { field: 'amount', problem: `must be at least ${minimum} ${currency}, which is Stripe's minimum` };
  }
  if ((toStripeAmount(amount, currency) ?? Infinity) > LARGEST_AMOUNT) {
    return { field: 'amount', problem: "is above Stripe's maximum of 12 digits" };
  }
  return undefined;
};
