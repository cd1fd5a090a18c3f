import type { JSX } from 'preact';
import { Field } from './form.js';
import { money } from './format.js';

export function AmountField({ all, currency }: { all: string | null; currency: string | null }): JSX.Element {
  const shown = money(all, currency);
  return (
    <Field label={`Amount, up to ${shown}`}>
      <input name="amount" required inputMode="decimal" defaultValue={shown.replace(/[^\d.]/g, '')} />
    </Field>
  );
}

/** Reads `1250.5`, `1,250.50` as the console shows it, and `12,50` from a phone's keypad. `1,250` could be either. */
export function readAmount(typed: string): string {
  let amount = typed;
  if (/^\d{1,3}(,\d{3})+\.\d+$/.test(typed)) amount = typed.replaceAll(',', '');
  else if (/^\d+,\d\d?$/.test(typed)) amount = typed.replace(',', '.');
  if (/^\d+(\.\d{1,4})?$/.test(amount)) return amount;
  throw new Error('Write the amount in digits, with a point before any decimals, such as 1250.50');
}
