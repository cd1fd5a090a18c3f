import { type CsvRecord, type CsvTable, TEXT_AFTER_QUOTE } from './csv-records.js';
import { ImportProblem } from './import-problem.js';

const LINE_BREAK = /\r\n|\r|\n/;
const SWALLOWED_ROWS = new ImportProblem(
  'A quotation mark in this row is closed only in a later row, so the rows between would be lost. Remove it, or close it',
);

/** Checks that each cell of a row is under its header. When cells have slipped, what each holds is beside the point. */
export class RowShape {
  /** The number of cells up to the last one that has a header. */
  private readonly named: number;
  private readonly amountIndex?: number;
  private readonly usualWidth: number;

  /** Some banks end every row but the header with a separator, which `firstRows` shows. */
  constructor(
    private readonly table: CsvTable,
    firstRows: CsvRecord[],
  ) {
    const { cells } = table.header;
    this.named = cells.findLastIndex((name) => name.trim() !== '') + 1;
    this.amountIndex = table.columns.layout.indexesOf.get('amount')?.[0];
    const widths = firstRows.map((row) => row.cells.length).filter((width) => width >= this.named);
    this.usualWidth = Math.max(
      cells.length,
      widths.reduce((a, b) => Math.min(a, b), widths[0] ?? 0),
    );
  }

  quoteProblem({ cells, raw }: CsvRecord): ImportProblem | undefined {
    if (!raw.includes('"')) return undefined;
    // The parser keeps the quotes of `"Ada"Lind`. In a cell that was quoted properly, the file has them doubled.
    if (cells.some((cell) => cell[0] === '"' && !raw.includes(`"${cell.replaceAll('"', '""')}"`)))
      return TEXT_AFTER_QUOTE;
    if (!cells.some((cell) => LINE_BREAK.test(cell))) return undefined;
    // A note may have several lines, but hardly two that each have the cells of a whole row.
    const { separator } = this.table;
    const lines = cells
      .map((cell) => (LINE_BREAK.test(cell) ? cell : ''))
      .join(separator)
      .split(LINE_BREAK);
    return lines.filter((line) => line.split(separator).length >= this.named).length > 1
      ? SWALLOWED_ROWS
      : undefined;
  }

  widthProblem({ cells }: CsvRecord): ImportProblem | undefined {
    const { length } = this.table.header.cells;
    if (cells.length === this.named) return undefined;
    const counts = `The row has ${cells.length} ${cells.length === 1 ? 'cell' : 'cells'} and the header ${this.named}`;
    if (cells.length < this.named) {
      return new ImportProblem(
        `${counts}. An empty cell needs its separator too. If the row is a remark, delete it`,
      );
    }
    const fits = cells.length <= this.usualWidth && cells.slice(length).every((cell) => cell === '');
    if (fits && !this.hasSplitAmount(cells)) return undefined;
    return new ImportProblem(`${counts}. A cell that holds the separator needs quotation marks around it`);
  }

  /** An unquoted `1,250.00` or `12,50` that has pushed the cells after it into a column without a header. */
  private hasSplitAmount(cells: string[]): boolean {
    if (this.table.separator !== ',' || this.amountIndex === undefined) return false;
    const isPushed = cells.length > this.table.header.cells.length || cells[this.named] !== '';
    return (
      isPushed &&
      /^\D*\d{1,3},\d{2,3}(?:\.\d+)?\D*$/.test(cells.slice(this.amountIndex, this.amountIndex + 2).join())
    );
  }
}
