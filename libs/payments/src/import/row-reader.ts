import { DEFAULT_CLIENT } from '#topology';
import { keyProblem, metadataProblem, textOfAtMost } from '../model/field-rules.js';
import type { AcceptedPayment } from '../model/payment-codec.js';
import { parseId } from '../model/payment-id.js';
import { CARRIED_FIELDS, carriedProblem } from './carried-fields.js';
import type { DateReader, RowTime } from './date-reader.js';
import type { Field } from './header-names.js';
import type { ImportOptions } from './import-options.js';
import { ImportProblem, quoted } from './import-problem.js';
import { isIncoming, type Money, type MoneyReader } from './money-reader.js';
import type { RowCells } from './row-cells.js';
import { statusVerdict, typeOfNoSale } from './row-kinds.js';

const UNKNOWN = '-';
const ROUNDED_NUMBER = /^\d(?:[.,]\d+)?E\+\d+$/i;
const nameProblem = textOfAtMost(50);
const textProblem = textOfAtMost(255);

export interface ImportRow {
  line: number;
  /** It is whole only if the row has no problems and is not skipped. It has no provider, so it is never charged. */
  payment?: AcceptedPayment;
  /** Without it, the payment has the time of the import. */
  time?: RowTime;
  /** Set in a row of Paybelt's own export. */
  id?: string;
  /** The id that another system gave the row. */
  foreignId?: string;
  key?: string;
  hasRefunds?: boolean;
  /** Why the row is no payment. Its problems do not count then. */
  skip?: ImportProblem;
  problems: ImportProblem[];
}

/** What is known about one file, and stays so if the file has to be read again. */
export interface FileContext {
  options: ImportOptions;
  /** The client that new payments belong to. */
  client: string;
  dates: DateReader;
  money: MoneyReader;
}

/** Turns the cells of a row into a payment, by the same rules as the API. */
export class RowReader {
  private cells!: RowCells;
  private problems: ImportProblem[] = [];

  constructor(private readonly file: FileContext) {}

  read(cells: RowCells): ImportRow {
    [this.cells, this.problems] = [cells, []];
    const { options, client } = this.file;
    const id = parseId(cells.get('id'));
    // A program that took the column for numbers saves 17 as 17.0.
    const foreignId = id ? undefined : this.identifier('id', textProblem)?.replace(/^(\d+)\.0$/, '$1');
    const key = this.identifier('idempotency_key', keyProblem);
    const time = this.time(Boolean(key ?? id));
    const status = statusVerdict(cells, options);
    if (status?.isDoubt) this.problems.push(status.problem);
    const money = this.money(id && !status ? 'amount_captured' : 'amount');
    const { first_name, last_name, payer_name } = this.payer(foreignId !== undefined);
    const payment: AcceptedPayment = {
      client: id ? this.exportedClient() : client,
      first_name,
      last_name,
      payer_name,
      payment_mode: this.checked('payment_mode', textProblem, options.mode?.trim()),
      payment_ref_no: this.identifier('payment_ref_no', textProblem) ?? foreignId ?? UNKNOWN,
      amount: money?.amount ?? '',
      currency: money?.currency,
      metadata: this.metadata(),
      payment_date: time && new Date(time.moment).toISOString(),
    };
    if (id) this.carryOver(payment);
    const hasRefunds = /[1-9]/.test(cells.get('amount_refunded'));
    const row: ImportRow = {
      line: cells.record.line,
      payment,
      time,
      id,
      foreignId,
      key,
      hasRefunds,
      problems: this.problems,
    };
    const outgoing = this.outgoing(money);
    if (status && !status.isDoubt) row.skip = status.problem;
    else if (outgoing && options.skip_outgoing) row.skip = new ImportProblem(outgoing);
    else if (outgoing) {
      // "Debit" may also be a kind of card, and skipping those rows would lose sales.
      const doubt = money && isIncoming(money) ? '. If that column means something else, leave it out' : '';
      row.problems = [new ImportProblem(`${outgoing}, so this is no payment${doubt}`, 'skip_outgoing')];
    }
    return row;
  }

  private time(isIdentified: boolean): RowTime | undefined {
    const { cells } = this;
    const zone = cells.get('timezone') || (cells.layout.zone ?? '');
    const time = this.file.dates.read(
      { date: cells.get('payment_date'), time: cells.get('time'), zone },
      cells.record.line,
    );
    if (time === undefined && !isIdentified) {
      const detail = "The row has neither a date nor an idempotency_key: give the sheet's day";
      this.problems.push(new ImportProblem(detail, 'date'));
    }
    return this.valid(time);
  }

  /** A statement with a column for each direction leaves the other one empty, or zero. */
  private money(field: Field): Money | undefined {
    const { cells } = this;
    const incoming = cells.get(field) || cells.get('amount');
    const outgoing = /[1-9]/.test(incoming) ? '' : cells.get('amount_out');
    const texts = {
      amount: outgoing || incoming,
      currency: cells.get('currency'),
      currencyOfHeader: cells.layout.currency,
    };
    const money = this.valid(this.file.money.read(texts, cells.record.line));
    return money && outgoing && isIncoming(money) ? { ...money, amount: `-${money.amount}` } : money;
  }

  private outgoing(money?: Money): string | undefined {
    if (money && !isIncoming(money)) return 'The amount is not above zero';
    const type = typeOfNoSale(this.cells);
    return type && `The type is ${quoted(type)}`;
  }

  /** A till knows few of its customers, so a row that another system has given an id needs no name. */
  private payer(mayBeUnknown: boolean): Pick<AcceptedPayment, 'first_name' | 'last_name' | 'payer_name'> {
    const { cells } = this;
    const [first, last] = [cells.get('first_name'), cells.get('last_name')];
    const isWhole = cells.get('payer_name') !== '' || (mayBeUnknown && !first && !last);
    if (cells.layout.indexesOf.has('last_name') && ((first && last) || !isWhole)) {
      return {
        first_name: this.checked('first_name', nameProblem),
        last_name: this.checked('last_name', nameProblem),
      };
    }
    return { payer_name: this.checked('payer_name', textProblem, mayBeUnknown ? UNKNOWN : '') };
  }

  private checked(field: Field, problemOf: (text: string) => string | undefined, ifEmpty = ''): string {
    const text = this.cells.get(field) || ifEmpty;
    const problem = text === '' ? 'is missing' : problemOf(text);
    const option = field === 'payment_mode' && text === '' ? 'mode' : undefined;
    if (problem) this.problems.push(new ImportProblem(`${field} ${problem}`, option));
    return text;
  }

  private identifier(field: Field, problemOf: (text: string) => string | undefined): string | undefined {
    if (this.cells.get(field) === '') return undefined;
    const text = this.checked(field, problemOf);
    if (ROUNDED_NUMBER.test(text)) {
      const cure = 'Format the column as text, enter the number again, and save the file';
      this.problems.push(
        new ImportProblem(`${field} ${quoted(text)} has been rounded by a spreadsheet. ${cure}`),
      );
    }
    return text;
  }

  private carryOver(payment: AcceptedPayment): void {
    for (const field of CARRIED_FIELDS) {
      const text = this.cells.get(field as Field);
      if (text !== '') Object.assign(payment, { [field]: this.valid(carriedProblem(field, text) ?? text) });
    }
  }

  private exportedClient(): string {
    const problemOf = (name: string): string | undefined =>
      /^[a-z0-9_]{1,32}$/.test(name) ? undefined : 'is no name of a client';
    return this.checked('client', problemOf, DEFAULT_CLIENT);
  }

  private metadata(): Record<string, string> | undefined {
    const json = this.cells.get('metadata');
    const { metadataKeys } = this.cells.layout;
    if (json === '' && metadataKeys.length === 0) return undefined;
    const given = json === '' ? {} : parseJsonOrKeep(json);
    const entries = metadataKeys
      .map(([key, index]) => [key, this.cells.at(index)])
      .filter(([, value]) => value !== '');
    const metadata = { ...(given as object), ...Object.fromEntries(entries) };
    const problem = metadataProblem(given) ?? metadataProblem(metadata);
    if (problem) this.problems.push(new ImportProblem(`metadata ${problem}`));
    return Object.keys(metadata).length > 0 ? metadata : undefined;
  }

  private valid<Value>(value: Value | ImportProblem): Value | undefined {
    if (!(value instanceof ImportProblem)) return value;
    this.problems.push(value);
    return undefined;
  }
}

function parseJsonOrKeep(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
