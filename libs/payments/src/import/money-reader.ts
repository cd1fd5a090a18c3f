import { amountProblem, canonicalAmount, currencyDecimals } from '../model/money.js';
import { type DecimalMark, parseWrittenAmount } from '../model/written-amount.js';
import { Convention } from './convention.js';
import { currencyOfSign } from './currency-signs.js';
import type { ImportOptions } from './import-options.js';
import { ImportProblem, quoted } from './import-problem.js';

const MARKS = { '.': 'a decimal point', ',': 'a decimal comma' };
/** Banks write these after an amount, in place of a sign. */
const CREDIT_OR_DEBIT = /(?<=[\d\s])([CD])R\.?$/i;

/** What a row and its header say about the money. Only `amount` has to be there. */
export interface MoneyCells {
  amount: string;
  currency: string;
  currencyOfHeader?: string;
}

export interface Money {
  /** Canonical, but for a minus in front of money that goes out. It may be zero. */
  amount: string;
  currency?: string;
}

export function isIncoming({ amount }: Money): boolean {
  return amount[0] !== '-' && amount !== '0.0000';
}

/** Reads the amounts of one file, and learns from them how the file writes amounts. */
export class MoneyReader {
  private readonly decimal: Convention<DecimalMark>;
  private readonly defaultCurrency?: string;

  constructor(private readonly options: ImportOptions) {
    this.decimal = new Convention('decimal', MARKS, options.decimal);
    this.defaultCurrency = options.currency?.trim().toUpperCase();
  }

  read(cells: MoneyCells, line: number): Money | ImportProblem {
    const text = cells.amount;
    if (text === '') return new ImportProblem('amount is missing');
    const side = CREDIT_OR_DEBIT.exec(text);
    const bare = side ? text.slice(0, side.index).trim() : text;
    const written = parseWrittenAmount(bare) ?? parseWrittenAmount(bare.normalize('NFKC'));
    if (!written) return new ImportProblem(unreadableAmount(text));
    const decimal = this.decimal.choose<string>(written, text, line);
    if (decimal instanceof ImportProblem) return decimal;
    const size = decimal.replace('-', '');
    const problem = /[1-9]/.test(size) ? amountProblem(size) : undefined;
    if (problem) return new ImportProblem(`The amount ${quoted(text)} ${problem}`);
    const currency = this.currency(cells, written.currencySign);
    if (currency instanceof ImportProblem) return currency;

    // Beside `12.50`, `1.200` euros are more likely twelve hundred, typed by another hand, than three decimals.
    const mayBeThousands = written['.'] && written[','] && size.includes('.') && !this.options.decimal;
    if (mayBeThousands && (currencyDecimals(currency ?? '') ?? 2) < 3) {
      const detail = `${quoted(text)} is ambiguous: write it without the mark if it means thousands, or confirm the three decimals`;
      return new ImportProblem(detail, 'decimal', [written['.'] === decimal ? '.' : ',']);
    }
    const isNegative = size !== decimal || side?.[1].toUpperCase() === 'D';
    return { amount: (isNegative ? '-' : '') + canonicalAmount(size), currency };
  }

  /** A code in the currency's column wins over the option. The header and a sign have to agree with them. */
  private currency(cells: MoneyCells, signOfAmount?: string): string | undefined | ImportProblem {
    const code = cells.currency.toUpperCase();
    const isCode = currencyDecimals(code) !== undefined;
    let currency: string | undefined | ImportProblem = isCode ? code : this.defaultCurrency;
    if (cells.currencyOfHeader) {
      currency = currencyOfSign(cells.currencyOfHeader, currency);
      if (currency instanceof ImportProblem) {
        return new ImportProblem(`The header's ${currency.detail}`, 'currency', currency.suggestions);
      }
    }
    if (cells.currency && !isCode) currency = currencyOfSign(cells.currency, currency);
    return signOfAmount && !(currency instanceof ImportProblem)
      ? currencyOfSign(signOfAmount, currency)
      : currency;
  }
}

function unreadableAmount(text: string): string {
  return /^[\d.,]+E[-+]?\d+$/i.test(text)
    ? `${quoted(text)} may have been rounded by a spreadsheet: format the column as a number, and save it again`
    : `${quoted(text)} is no amount, such as 1234.50 or 1.234,50`;
}
