import { parseZone, UTC } from '#platform';
import { amountProblem, canonicalAmount, currencyDecimals } from '../model/money.js';
import { WallClock } from '../model/wall-clock.js';
import { type DecimalMark, parseWrittenAmount } from '../model/written-amount.js';
import { Convention } from './convention.js';
import { currencyOfSign } from './currency-signs.js';
import type { ImportOptions } from './import-options.js';
import { ImportProblem, quoted } from './import-problem.js';
import { type DateOrder, parseWrittenDate } from './written-date.js';

/** The clock of whoever wrote the sheet may be this far ahead of ours. */
const CLOCK_SKEW_MS = 30_000;

export interface Money {
  amount: string;
  currency?: string;
}

/** Reads the dates and amounts of one file, and learns from them how the file writes both. */
export class CellReader {
  /** Whether a date without a time of day was taken for a day in UTC. */
  assumedUtc = false;

  private readonly dateOrder: Convention<DateOrder>;
  private readonly decimal: Convention<DecimalMark>;
  private readonly clock: WallClock;
  private readonly defaultCurrency?: string;
  private readonly latest = Date.now() + CLOCK_SKEW_MS;

  constructor(private readonly options: ImportOptions) {
    const orders = { dmy: 'the day before the month', mdy: 'the month before the day' };
    this.dateOrder = new Convention('date_order', orders, options.date_order);
    this.decimal = new Convention(
      'decimal',
      { '.': 'a decimal point', ',': 'a decimal comma' },
      options.decimal,
    );
    this.clock = new WallClock(options.timezone ? parseZone(options.timezone)! : UTC);
    this.defaultCurrency = options.currency?.trim().toUpperCase();
  }

  /** In milliseconds since 1970. An empty cell has the date of the option, if there is one. */
  date(cell: string, line: number): number | undefined | ImportProblem {
    const text = cell || this.options.date?.trim();
    if (!text) return undefined;
    const written = parseWrittenDate(text) ?? parseWrittenDate(text.normalize('NFKC'));
    if (!written) return new ImportProblem(unreadableDate(text));
    const day = this.dateOrder.choose<number>(written.day, text, line, written.day.isUnsure);
    if (day instanceof ImportProblem) return day;
    if (written.offset === undefined && !this.options.timezone) {
      if (written.clock !== undefined) {
        const detail = `${quoted(text)} names no time zone: give it with --timezone, such as Europe/Berlin or UTC`;
        return new ImportProblem(detail, 'timezone');
      }
      this.assumedUtc = true;
    }
    const wallTime = day + (written.clock ?? 0);
    const moment = written.offset === undefined ? this.clock.toMoment(wallTime) : wallTime - written.offset;
    return moment > this.latest ? new ImportProblem(`${quoted(text)} is in the future`) : moment;
  }

  money(amountText: string, currencyText: string, line: number): Money | ImportProblem {
    if (amountText === '') return new ImportProblem('amount is missing');
    const written = parseWrittenAmount(amountText) ?? parseWrittenAmount(amountText.normalize('NFKC'));
    if (!written) return new ImportProblem(unreadableAmount(amountText));
    const decimal = this.decimal.choose<string>(written, amountText, line);
    if (decimal instanceof ImportProblem) return decimal;
    const problem = amountProblem(decimal);
    if (problem) return new ImportProblem(`The amount ${quoted(amountText)} ${problem}`);
    const currency = this.currency(currencyText, written.currencySign);
    return currency instanceof ImportProblem ? currency : { amount: canonicalAmount(decimal), currency };
  }

  /** A code in the currency's column wins over the option. A sign has to agree with them. */
  private currency(text: string, signOfAmount?: string): string | undefined | ImportProblem {
    const code = text.toUpperCase();
    let currency: string | undefined | ImportProblem = this.defaultCurrency;
    if (currencyDecimals(code) !== undefined) currency = code;
    else if (text) currency = currencyOfSign(text, currency);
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

function unreadableDate(text: string): string {
  return /^\d{5}(?:[.,]\d+)?$/.test(text)
    ? `${quoted(text)} looks like a spreadsheet's number for a date: format the column as a date, and save it again`
    : `${quoted(text)} is no date, such as 2027-01-31, 31.01.2027 09:30 or 1/31/2027 9:30 AM`;
}
