import { parse, stringify } from 'lossless-json';
import { DateTime } from 'luxon';
import { ZONE } from './zone.js';

const whole = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat('en-US', { notation: 'compact', maximumFractionDigits: 1 });

export const count = (value: number): string => whole.format(value);
export const compact = (value: number): string => short.format(value);

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${Number((ms / 1000).toFixed(1))} s`;
  if (ms < 7_200_000) return `${Math.round(ms / 60_000)} min`;
  return ms < 172_800_000 ? `${Math.round(ms / 3_600_000)} h` : `${Math.round(ms / 86_400_000)} days`;
}

/** Works on the digits, since a float would change a large amount. */
export function money(amount?: string | null, currency?: string | null): string {
  if (amount == null) return '—';
  const [units, decimals = ''] = amount.split('.');
  const grouped = units.replace(/\B(?=(\d{3})+$)/g, ',');
  const fraction = decimals.replace(/0+$/, '').padEnd(currency ? usualDecimals(currency) : 2, '0');
  return `${grouped}${fraction && '.'}${fraction} ${currency ?? ''}`.trim();
}

// Making a format costs more than the rest of a row.
const decimalsOf = new Map<string, number>();

function usualDecimals(currency: string): number {
  if (!decimalsOf.has(currency)) {
    const format = new Intl.NumberFormat('en-US', { style: 'currency', currency });
    decimalsOf.set(currency, format.resolvedOptions().minimumFractionDigits ?? 2);
  }
  return decimalsOf.get(currency)!;
}

/** Adds amounts of up to four decimals exactly. */
export function sumOf(amounts: string[], less: string[] = []): string {
  const units = (amount: string): bigint => {
    const [whole, decimals = ''] = amount.split('.');
    return BigInt(whole + decimals.padEnd(4, '0'));
  };
  const add = (values: string[]): bigint => values.reduce((sum, amount) => sum + units(amount), 0n);
  const total = add(amounts) - add(less);
  const digits = (total < 0 ? -total : total).toString().padStart(5, '0');
  return `${total < 0 ? '-' : ''}${digits.slice(0, -4)}.${digits.slice(-4)}`;
}

export function isAboveZero(amount?: string | null): boolean {
  return /^[\d.]*[1-9]/.test(amount ?? '');
}

export function time(iso?: string | null): string {
  return iso ? DateTime.fromISO(iso, { zone: ZONE }).toFormat('yyyy-MM-dd HH:mm:ss') : '—';
}

/** Indents JSON without changing a digit. Any other text stays as it is. */
export function indented(text: string): string {
  try {
    return stringify(parse(text), null, 2)!;
  } catch {
    return text;
  }
}

export function words(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll('_', ' ');
}
