import type { Database } from '#platform';
import { splitId } from '../model/payment-id.js';
import { readKeys } from '../storage/key-owners.js';
import type { CsvTable } from './csv-records.js';
import { encodeRow } from './import-batch.js';
import { ImportProblem, UnreadableFile } from './import-problem.js';
import { ImportReport } from './import-report.js';
import { type FormerId, KEY_TAKEN } from './row-ids.js';
import type { FileContext } from './row-reader.js';
import { findFormer, readStoredDates } from './stored-payments.js';
import { type IdentifiedRow, TableReader } from './table-reader.js';

const MOST_ROWS = 10_000_000;
const LOOKALIKE = new ImportProblem(
  'A stored payment equals the row but for its id, time, zone or currency, which that import did not read',
  'import_lookalikes',
);

interface Stored {
  dates: Map<string, number>;
  former: Set<FormerId>;
  takenKeys: Set<string>;
}

/** Reads a whole file without changing anything, and tells its new payments from the rest. */
export class FileCheck {
  readonly report = new ImportReport();
  rowsRead = 0;
  private readonly withRefunds = { count: 0, firstLine: 0 };
  private readonly atAnotherTime = { count: 0, firstLine: 0 };

  constructor(
    private readonly database: Database,
    private readonly file: FileContext,
  ) {}

  /**
   * Yields the payments that are not stored yet, encoded. They count only if the report has no errors at the end.
   * `chunks` says how many times larger the file is than its first piece.
   */
  async *newPayments(open: () => Promise<CsvTable>, chunks = 1): AsyncGenerator<string[]> {
    let lookUp: Promise<string[]> = Promise.resolve([]);
    let unreadable: UnreadableFile | undefined;
    try {
      const table = await open();
      this.report.columns = table.columns.all;
      let reader: TableReader | undefined;
      for await (const records of table.rows) {
        if (records.length === 0) continue;
        reader ??= new TableReader(table, this.file, records, Math.min(records.length * chunks, MOST_ROWS));
        if ((this.rowsRead += records.length) > MOST_ROWS) {
          const detail = `A file can have ${MOST_ROWS.toLocaleString('en-US')} rows: split this one by date`;
          throw new UnreadableFile(records.at(-1)!.line, [new ImportProblem(detail)]);
        }
        // MySQL looks up the rows before these while these are being read.
        const rows = records.map((record) => reader!.read(record));
        const before = await lookUp;
        lookUp = this.withoutStored(rows);
        lookUp.catch(() => undefined);
        yield before;
      }
    } catch (error) {
      if (!(error instanceof UnreadableFile)) throw error;
      unreadable = error;
    }
    yield await lookUp;
    unreadable?.problems.forEach((problem) => this.report.addError(unreadable.line, problem));
    this.finishReport();
  }

  private async withoutStored(rows: IdentifiedRow[]): Promise<string[]> {
    const stored = await this.lookUp(rows);
    const { takenKeys } = stored;
    const { report } = this;
    const batch: string[] = [];
    for (const row of rows) {
      const { line, identity, skip, problems } = row;
      const match = this.matchOf(row, stored);
      if (match === 'same') report.addRow(row, 'already_there');
      else if (skip) report.addSkipped(row, skip);
      else if (problems.length > 0) for (const problem of problems) report.addError(line, problem);
      else if (match === 'lookalike' && !this.file.options.import_lookalikes)
        report.addSkipped(row, LOOKALIKE);
      else if (takenKeys.size > 0 && takenKeys.has(splitId(identity!.id).keyHash))
        report.addError(line, KEY_TAKEN);
      else {
        report.addRow(row, 'imported');
        batch.push(encodeRow(identity!.id, row.payment!));
        if (row.hasRefunds && this.withRefunds.count++ === 0) this.withRefunds.firstLine = line;
      }
    }
    return batch;
  }

  private matchOf({ line, identity, time }: IdentifiedRow, stored: Stored): 'same' | 'lookalike' | undefined {
    if (!identity) return undefined;
    const { id, isRepeat, former } = identity;
    if (isRepeat) return 'same';
    if (former && stored.former.has(former)) return former.isCertain ? 'same' : 'lookalike';
    const date = stored.dates.get(id);
    if (date === undefined) return undefined;
    if (time && date !== time.moment && this.atAnotherTime.count++ === 0) this.atAnotherTime.firstLine = line;
    return 'same';
  }

  private async lookUp(rows: IdentifiedRow[]): Promise<Stored> {
    const identified = rows.filter(({ identity }) => identity);
    return this.database.run(async (manager) => {
      const dates = await readStoredDates(
        manager,
        identified.map(({ identity }) => identity!.id),
      );
      const unknown = identified.filter(({ identity }) => !dates.has(identity!.id));
      const former = await findFormer(
        manager,
        unknown.map(({ identity }) => identity!.former).filter((each) => each !== undefined),
      );
      const keyed = unknown.filter(({ id, key }) => id ?? key);
      const { owners } = await readKeys(
        manager,
        keyed.map(({ identity }) => splitId(identity!.id).keyHash),
      );
      return { dates, former, takenKeys: new Set(owners.keys()) };
    });
  }

  private finishReport(): void {
    const { columns, errors, notes } = this.report;
    if (errors.length > 0) {
      this.report.imported = 0;
      return;
    }
    const ignored = columns
      .filter(({ name, field }) => name !== '' && field === null)
      .map(({ name }) => name);
    if (ignored.length > 0) notes.push(`These columns are left out: ${ignored.join(', ')}.`);
    if (this.file.dates.assumedUtc)
      notes.push('No time zone was given, so dates without a time are days in UTC.');
    for (const [{ count, firstLine }, note] of [
      [this.withRefunds, 'of the new payments have refunds, which are not imported with them'],
      [this.atAnotherTime, 'of the rows are already there with the time of another zone, which stays'],
    ] as const) {
      if (count > 0) notes.push(`${count} ${note}. The first is on line ${firstLine}.`);
    }
  }
}
