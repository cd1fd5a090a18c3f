import { data as currencies } from 'currency-codes';
import { isLosslessNumber } from 'lossless-json';

const DECIMALS = 4;
const WHOLE_DIGITS = 13;
/** A double keeps any decimal of this many significant digits. Past it, the sender may have rounded. */
const EXACT_DIGITS = 15;

const USUAL_AMOUNT = /^(?:[1-9]\d{0,10}(?:\.\d{1,4})?|0\.(?=\d*[1-9])\d{1,4})$/;
const DECIMAL = /^(-?)(\d*)(?:\.(\d+))?$/;

/** XCG came into use after the package's edition of ISO 4217. */
const MINOR_DIGITS = new Map([['XCG', 2], ...currencies.map(({ code, digits }) => [code, digits] as const)]);

/** Why a JSON value cannot be stored exactly as an amount, or undefined if it can. */
export function amountProblem(value: unknown): string | undefined {
  const isText = typeof value === 'string';
  if (!isText && typeof value !== 'number' && !isLosslessNumber(value)) {
    return 'must be a number or a decimal string';
  }
  const text = String(value).trim();
  if (USUAL_AMOUNT.test(text)) return undefined;

  const tooLarge = `must have at most ${WHOLE_DIGITS} digits before the point`;
  const inexact = `is too large to be exact as a JSON number: send it as a string, with at most ${WHOLE_DIGITS} digits before the point`;
  const tooFine = `must have at most ${DECIMALS} decimals, since it is never rounded`;
  const parts = text === '' ? null : DECIMAL.exec(text);
  if (!parts) {
    if (isText) return 'must be a decimal such as "1234.50", with a point and no separators or symbols';
    if (text.startsWith('-')) return 'must be above zero';
    return Number(text) < 1 ? tooFine : inexact;
  }
  if (parts[1] || !/[1-9]/.test(text)) return 'must be above zero';
  const whole = parts[2].replace(/^0+/, '');
  const fraction = parts[3] ?? '';
  if (/[1-9]/.test(fraction.slice(DECIMALS))) return tooFine;
  if (whole.length > WHOLE_DIGITS) return isText ? tooLarge : inexact;
  const digits = whole.length + fraction.slice(0, DECIMALS).replace(/0+$/, '').length;
  return !isText && digits > EXACT_DIGITS ? inexact : undefined;
}

/** The one spelling of a valid amount: no leading zeros, four decimals. */
export function canonicalAmount(value: number | string): string {
  const text = String(value).trim();
  const point = text.indexOf('.');
  let whole = point < 0 ? text : text.slice(0, point);
  if (whole[0] === '0') whole = whole.replace(/^0+/, '');
  const fraction = point < 0 ? '' : text.slice(point + 1, point + 1 + DECIMALS);
  return `${whole || '0'}.${fraction.padEnd(DECIMALS, '0')}`;
}

/** A canonical amount as a count of ten-thousandths, for exact sums. */
export function toTenThousandths(amount: string): bigint {
  return BigInt(amount.replace('.', ''));
}

export function fromTenThousandths(units: bigint): string {
  const digits = String(units < 0n ? -units : units).padStart(DECIMALS + 1, '0');
  return `${units < 0n ? '-' : ''}${digits.slice(0, -DECIMALS)}.${digits.slice(-DECIMALS)}`;
}

/** A canonical amount in units of that many decimals, or undefined if it has more. */
export function toMinorUnits(amount: string, decimals: number): bigint | undefined {
  const unit = 10n ** BigInt(DECIMALS - decimals);
  const exact = toTenThousandths(amount);
  return exact % unit === 0n ? exact / unit : undefined;
}

/** The decimals of an upper-case ISO 4217 code, or undefined if there is no such currency. */
export function currencyDecimals(code: string): number | undefined {
  return MINOR_DIGITS.get(code);
}
