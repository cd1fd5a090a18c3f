import type { Database } from '#platform';
import { idDigits, splitId } from '../model/payment-id.js';
import { MOST_VALUES_PER_LIST } from '../model/payment-sql.js';
import { readKeys } from '../storage/key-owners.js';
import type { CellReader } from './cell-reader.js';
import type { CsvTable } from './csv-records.js';
import { ImportProblem, UnreadableFile } from './import-problem.js';
import { ImportReport } from './import-report.js';
import { contentOf, encodeRow, toAcceptedPayment } from './imported-payment.js';
import { KEY_TAKEN, RowIds } from './row-ids.js';
import { type ImportRow, RowReader } from './row-reader.js';

const MOST_ROWS = 10_000_000;
const PREVIEW_ROWS = 20;

interface IdentifiedRow {
  row: ImportRow;
  id: string;
  content: string;
}

/** Reads a whole file without changing anything, and tells its new payments from the rest. */
export class FileCheck {
  readonly report = new ImportReport();
  rowsRead = 0;
  private rowsWithRefunds = 0;
  private ids = new RowIds(0);

  constructor(
    private readonly database: Database,
    private readonly values: CellReader,
    private readonly client: string,
  ) {}

  /**
   * Yields the payments that are not stored yet, encoded. They count only if the report has no errors at the end.
   * `chunks` says how many times larger the file is than its first piece.
   */
  async *newPayments(open: () => Promise<CsvTable>, chunks = 1): AsyncGenerator<string[]> {
    let lookUp: Promise<string[]> = Promise.resolve([]);
    try {
      const table = await open();
      this.report.columns = table.columns.all;
      const reader = new RowReader(table, this.values, this.client);
      for await (const records of table.rows) {
        if (this.rowsRead === 0) this.ids = new RowIds(Math.min(records.length * chunks, MOST_ROWS));
        if ((this.rowsRead += records.length) > MOST_ROWS) {
          const detail = `A file can have ${MOST_ROWS.toLocaleString('en-US')} rows: split this one by date`;
          throw new UnreadableFile(records.at(-1)!.line, [new ImportProblem(detail)]);
        }
        // MySQL looks up the rows before these while these are being read.
        const rows = records.flatMap((record) => this.identify(reader.read(record)) ?? []);
        const before = await lookUp;
        lookUp = this.withoutStored(rows);
        lookUp.catch(() => undefined);
        yield before;
      }
    } catch (error) {
      if (!(error instanceof UnreadableFile)) throw error;
      for (const problem of error.problems) this.report.addError(error.line, problem);
    }
    yield await lookUp;
    this.finishReport();
  }

  private identify(row: ImportRow): IdentifiedRow | undefined {
    // An exported payment may break today's rules, such as one without a name, and is no error if it is stored.
    if (row.problems.length > 0 && row.id === undefined) return void this.leaveOut(row);
    const { preview } = this.report;
    if (row.problems.length === 0 && preview.length < PREVIEW_ROWS) {
      const {
        client: _client,
        metadata: _metadata,
        currency = null,
        payment_date = null,
        ...fields
      } = toAcceptedPayment(row.payment);
      preview.push({ line: row.line, payment_date, ...fields, currency });
    }
    if (!row.isPaid && row.id === undefined) return void this.leaveOut(row);
    const content = contentOf(row.payment);
    // A rejected payment shares its key with another, so a row that will not be stored claims no key.
    const identity = row.isPaid ? this.ids.of(row, content) : { id: row.id!, isRepeat: false };
    if (identity instanceof ImportProblem) return void this.report.addError(row.line, identity);
    if (identity.isRepeat) return void this.report.already_there++;
    return { row, id: identity.id, content };
  }

  private async withoutStored(rows: IdentifiedRow[]): Promise<string[]> {
    const { stored, takenKeys } = await this.lookUp(rows);
    const batch: string[] = [];
    for (const { row, id, content } of rows) {
      if (stored.has(id)) this.report.already_there++;
      else if (!row.isPaid || row.problems.length > 0) this.leaveOut(row);
      else if (takenKeys.size > 0 && takenKeys.has(splitId(id).keyHash))
        this.report.addError(row.line, KEY_TAKEN);
      else {
        batch.push(encodeRow(id, row.payment.client, content));
        if (row.hasRefunds) this.rowsWithRefunds++;
      }
    }
    this.report.imported += batch.length;
    return batch;
  }

  private async lookUp(rows: IdentifiedRow[]): Promise<{ stored: Set<string>; takenKeys: Set<string> }> {
    if (rows.length === 0) return { stored: new Set(), takenKeys: new Set() };
    return this.database.run(async (manager) => {
      const stored = new Set<string>();
      for (let start = 0; start < rows.length; start += MOST_VALUES_PER_LIST) {
        const ids = rows.slice(start, start + MOST_VALUES_PER_LIST).map(({ id }) => `x'${idDigits(id)}'`);
        const found = await manager.query<{ id: string }[]>(
          `SELECT CONCAT('pay_', LOWER(HEX(id))) AS id FROM payments FORCE INDEX (by_key)
           WHERE id IN (${ids.join()}) AND status <> 'rejected'`,
        );
        for (const { id } of found) stored.add(id);
      }
      const keyed = rows.filter(({ row, id }) => (row.id ?? row.key) !== undefined && !stored.has(id));
      const { owners } = await readKeys(
        manager,
        keyed.map(({ id }) => splitId(id).keyHash),
      );
      return { stored, takenKeys: new Set(owners.keys()) };
    });
  }

  private leaveOut({ line, isPaid, problems }: ImportRow): void {
    if (isPaid) for (const problem of problems) this.report.addError(line, problem);
    else this.report.skipped++;
  }

  private finishReport(): void {
    const { columns, errors, notes } = this.report;
    errors.sort((a, b) => a.line - b.line);
    if (errors.length > 0) {
      this.report.imported = 0;
      return;
    }
    const ignored = columns
      .filter(({ name, field }) => name !== '' && field === null)
      .map(({ name }) => name);
    if (ignored.length > 0) notes.push(`These columns are left out: ${ignored.join(', ')}.`);
    if (this.values.assumedUtc)
      notes.push('Dates without a time are read as days in UTC. --timezone changes that.');
    if (this.rowsWithRefunds > 0) {
      notes.push(
        `${this.rowsWithRefunds} of the new payments have refunds, which are not imported with them.`,
      );
    }
  }
}
