import { currencyDecimals } from '../model/money.js';
import { ImportProblem, quoted } from './import-problem.js';

/** Signs that people write and `Intl` does not. */
const OTHER_SIGNS: [sign: string, codes: string[]][] = [
  ['us$', ['USD']],
  ['fr', ['CHF']],
  ['euro', ['EUR']],
  ['rs', ['INR']],
  ['sfr', ['CHF']],
  ['tl', ['TRY']],
  ['zl', ['PLN']],
  ['kc', ['CZK']],
  ['ksh', ['KES']],
  ['dh', ['AED', 'MAD']],
  ['din', ['RSD']],
  ['nis', ['ILS']],
  ['s$', ['SGD']],
  ['c$', ['CAD']],
  ['au$', ['AUD']],
  ['rmb', ['CNY']],
  ['руб', ['RUB']],
  ['грн', ['UAH']],
  ['лв', ['BGN']],
  ['đ', ['VND']],
  ['円', ['JPY']],
  ['元', ['CNY', 'TWD']],
  ['원', ['KRW']],
];

let codesBySign: Map<string, Set<string>> | undefined;

/** The currency of a row, from a sign or code in one of its cells and the currency that the row has otherwise. */
export function currencyOfSign(sign: string, known: string | undefined): string | ImportProblem {
  const code = sign.toUpperCase();
  const codes = codesOf(sign);
  if (!codes) return new ImportProblem(`${quoted(sign)} is no ISO 4217 code and no sign of a currency`);
  if (known)
    return codes.has(known) ? known : new ImportProblem(`${quoted(sign)} contradicts the currency ${known}`);
  if (sign === '£') return 'GBP';
  // A letter alone proves nothing: the K of `5K` is also the sign of the kyat.
  if (codes.has(code) || (codes.size === 1 && /\p{Sc}/u.test(sign))) return [...codes][0];
  const detail = `${quoted(sign)} does not say which currency it is`;
  return new ImportProblem(detail, 'currency', codes.size === 1 ? [...codes] : undefined);
}

export function isCurrencySign(text: string): boolean {
  return codesOf(text) !== undefined;
}

function codesOf(sign: string): Set<string> | undefined {
  if (currencyDecimals(sign.toUpperCase()) !== undefined) return new Set([sign.toUpperCase()]);
  codesBySign ??= allSigns();
  return codesBySign.get(sign.toLowerCase().replace(/\.$/, ''));
}

function allSigns(): Map<string, Set<string>> {
  const signs = new Map<string, Set<string>>();
  const add = (sign: string, code: string): unknown => signs.set(sign, new Set(signs.get(sign)).add(code));
  for (const currency of Intl.supportedValuesOf('currency')) {
    if (currencyDecimals(currency) === undefined) continue;
    for (const currencyDisplay of ['symbol', 'narrowSymbol'] as const) {
      const parts = new Intl.NumberFormat('en', {
        style: 'currency',
        currency,
        currencyDisplay,
      }).formatToParts(1);
      add(parts.find(({ type }) => type === 'currency')!.value.toLowerCase(), currency);
    }
  }
  for (const [sign, codes] of OTHER_SIGNS) for (const code of codes) add(sign, code);
  return signs;
}
