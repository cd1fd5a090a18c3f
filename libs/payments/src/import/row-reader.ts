import { DEFAULT_CLIENT, STORED_STATUSES } from '#topology';
import { keyProblem, metadataProblem, textOfAtMost } from '../model/field-rules.js';
import { parseId } from '../model/payment-id.js';
import type { CellReader } from './cell-reader.js';
import type { Field } from './columns.js';
import type { CsvRecord, CsvTable } from './csv-records.js';
import { ImportProblem, quoted } from './import-problem.js';
import type { ImportedPayment } from './imported-payment.js';

const PAID = ['', 'recorded', 'succeeded', 'paid', 'completed'];
const UNPAID = [...STORED_STATUSES, 'cancelled', 'declined'];
const NO_REFERENCE = '-';
const ROUNDED_NUMBER = /^\d(?:[.,]\d+)?E\+\d+$/i;
const nameProblem = textOfAtMost(50);
const textProblem = textOfAtMost(255);

export interface ImportRow {
  line: number;
  /** It is whole only if the row has no problems. */
  payment: ImportedPayment;
  /** Set in a row of Paybelt's own export. */
  id?: string;
  key?: string;
  /** False if its status says that no money has moved. */
  isPaid: boolean;
  hasRefunds: boolean;
  problems: ImportProblem[];
}

/** Turns the records of one file into payments, by the same rules as the API. */
export class RowReader {
  private cells: string[] = [];
  private problems: ImportProblem[] = [];

  constructor(
    private readonly table: CsvTable,
    private readonly values: CellReader,
    private readonly client: string,
  ) {}

  read({ line, cells }: CsvRecord): ImportRow {
    [this.cells, this.problems] = [cells, []];
    const id = parseId(this.cell('id'));
    const key = this.cell('idempotency_key') && this.identifier('idempotency_key', keyProblem);
    const moment = this.valid(this.values.date(this.cell('payment_date'), line));
    if (this.problems.length === 0 && moment === undefined && !key && !id) {
      const detail = "The row has neither a date nor an idempotency_key: give the sheet's day with --date";
      this.problems.push(new ImportProblem(detail, 'date'));
    }
    const isPaid = this.isPaid();
    const amount = (id && isPaid && this.cell('amount_captured')) || this.cell('amount');
    const money = this.valid(this.values.money(amount, this.cell('currency'), line));
    const payment: ImportedPayment = {
      client: id ? this.exportedClient() : this.client,
      first_name: this.checked('first_name', nameProblem),
      last_name: this.checked('last_name', nameProblem),
      payment_mode: this.checked('payment_mode', textProblem),
      payment_ref_no: this.cell('payment_ref_no')
        ? this.identifier('payment_ref_no', textProblem)
        : NO_REFERENCE,
      amount: money?.amount ?? '',
      currency: money?.currency,
      metadata: this.metadata(),
      moment,
    };
    const hasRefunds = /[1-9]/.test(this.cell('amount_refunded'));
    return {
      line,
      payment,
      id,
      key: key || undefined,
      isPaid,
      hasRefunds,
      problems: this.misalignment() ?? this.sumRow(payment) ?? this.problems,
    };
  }

  /** When cells have slipped, what each of them holds is beside the point. */
  private misalignment(): ImportProblem[] | undefined {
    const { length } = this.table.header.cells;
    if (this.cells.length <= length || this.cells.slice(length).every((cell) => cell.trim() === ''))
      return undefined;
    const counts = `The row has ${this.cells.length} cells and the header ${length}`;
    return [new ImportProblem(`${counts}. A cell that holds the separator needs quotation marks around it`)];
  }

  private sumRow({ last_name, payment_mode }: ImportedPayment): ImportProblem[] | undefined {
    if (last_name !== '' || payment_mode !== '') return undefined;
    return [
      new ImportProblem(
        'The row has no last_name and no payment_mode. If it is a sum or a remark, delete it',
      ),
    ];
  }

  private cell(field: Field): string {
    const index = this.table.columns.indexOf[field];
    return index === undefined ? '' : this.cellAt(index);
  }

  /** Undoes the two ways of keeping a spreadsheet from changing a text: `'-` and `="0042"`. */
  private cellAt(index: number): string {
    const text = this.cells[index]?.trim() ?? '';
    if (text[0] === "'") return text.replace(/^'(?=[-=+@\t\r＝＋－＠])/, '');
    return text[0] === '=' ? text.replace(/^="(.*)"$/s, '$1') : text;
  }

  private checked(field: Field, problemOf: (text: string) => string | undefined): string {
    const text = this.cell(field);
    const problem = text === '' ? 'is missing' : problemOf(text);
    if (problem) this.problems.push(new ImportProblem(`${field} ${problem}`));
    return text;
  }

  private identifier(field: Field, problemOf: (text: string) => string | undefined): string {
    const text = this.checked(field, problemOf);
    if (ROUNDED_NUMBER.test(text)) {
      const cure = 'Format the column as text, enter the number again, and save the file';
      this.problems.push(
        new ImportProblem(`${field} ${quoted(text)} has been rounded by a spreadsheet. ${cure}`),
      );
    }
    return text;
  }

  private isPaid(): boolean {
    const status = this.cell('status').toLowerCase();
    if (PAID.includes(status)) return true;
    if (UNPAID.includes(status)) return false;
    const detail = `The status ${quoted(status)} does not say whether money moved. To import such rows too, add --map ${this.statusColumn}=ignore`;
    this.problems.push(new ImportProblem(detail, 'map'));
    return true;
  }

  private get statusColumn(): string {
    const { all, indexOf } = this.table.columns;
    return all[indexOf.status!].name;
  }

  private exportedClient(): string {
    if (this.cell('client') === '') return DEFAULT_CLIENT;
    return this.checked('client', (name) =>
      /^[a-z0-9_]{1,32}$/.test(name) ? undefined : 'is no name of a client',
    );
  }

  private metadata(): Record<string, string> | undefined {
    const json = this.cell('metadata');
    const { metadataKeys } = this.table.columns;
    if (json === '' && metadataKeys.length === 0) return undefined;
    const given = json === '' ? {} : parseJsonOrKeep(json);
    const entries = metadataKeys
      .map(([key, index]) => [key, this.cellAt(index)])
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
