import { isDeepStrictEqual } from 'node:util';
import type { Layout } from './columns.js';
import type { CsvRecord, CsvTable } from './csv-records.js';
import { ImportProblem } from './import-problem.js';
import { RowCells } from './row-cells.js';
import { type RowId, RowIds } from './row-ids.js';
import { isSummary, SUMMARY_ROW } from './row-kinds.js';
import { type FileContext, type ImportRow, RowReader } from './row-reader.js';
import { RowShape } from './row-shape.js';

export interface IdentifiedRow extends ImportRow {
  /** Only a row that may be stored, now or already, has one. */
  identity?: RowId;
}

/** Reads the records of one file, in order, and gives its payments their ids. */
export class TableReader {
  private readonly layout: Layout;
  private readonly basicLayout?: Layout;
  private readonly shape: RowShape;
  private readonly reader: RowReader;
  private readonly ids: RowIds;

  constructor(table: CsvTable, file: FileContext, firstRows: CsvRecord[], expectedRows: number) {
    const { layout, basicLayout } = table.columns;
    const isBasic = isDeepStrictEqual({ ...basicLayout, currency: undefined, zone: undefined }, layout);
    this.layout = layout;
    this.basicLayout = isBasic ? layout : basicLayout;
    this.shape = new RowShape(table, firstRows);
    this.reader = new RowReader(file);
    this.ids = new RowIds(expectedRows);
  }

  read(record: CsvRecord): IdentifiedRow {
    const { line } = record;
    const cells = new RowCells(record, this.layout);
    const quoteProblem = this.shape.quoteProblem(record);
    if (!quoteProblem && isSummary(cells)) return { line, skip: SUMMARY_ROW, problems: [] };
    const shapeProblem = quoteProblem ?? this.shape.widthProblem(record);
    if (shapeProblem) return { line, problems: [shapeProblem] };

    const row: IdentifiedRow = this.reader.read(cells);
    if (row.skip || row.problems.length > 0) {
      // An exported payment may break today's rules, such as one without a name, and is no error if it is stored.
      // A rejected one shares its key with another, so a row that will not be stored claims no key.
      if (row.id !== undefined) row.identity = { id: row.id, isRepeat: false };
      return row;
    }
    const identity = this.ids.of(row, this.basicReading(row, record));
    if (identity instanceof ImportProblem) row.problems.push(identity);
    else row.identity = identity;
    return row;
  }

  private basicReading(row: ImportRow, record: CsvRecord): ImportRow | undefined {
    if (this.basicLayout === this.layout) return row;
    if (!this.basicLayout || row.id !== undefined) return undefined;
    const basic = this.reader.read(new RowCells(record, this.basicLayout));
    return basic.problems.length === 0 ? basic : undefined;
  }
}
