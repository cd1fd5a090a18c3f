import { stringify } from 'csv-stringify/sync';
import type { Zone } from 'luxon';

const DAY_MS = 86_400_000;

/** The pages as one CSV file. Columns that end in `_at` or `_date` hold times in UTC, and are written in `zone`. */
export async function* csvChunks<Row>(
  pages: AsyncIterable<Row[]>,
  columns: (keyof Row & string)[],
  zone: Zone,
): AsyncGenerator<string> {
  const inZone = timeWriter(zone);
  const isTime = columns.map((column) => /_(at|date)$/.test(column));
  let isFirstPage = true;
  for await (const page of pages) {
    const rows = page.map((row) =>
      columns.map((column, index) =>
        isTime[index] && row[column] ? inZone(row[column] as string) : row[column],
      ),
    );
    yield toCsv(rows, columns, isFirstPage);
    isFirstPage = false;
  }
}

/** A text that a spreadsheet would take for a formula gets an apostrophe. The BOM tells Excel that it is UTF-8. */
function toCsv(rows: unknown[][], columns: string[], isFirstPage: boolean): string {
  return stringify(rows, {
    columns,
    header: isFirstPage,
    bom: isFirstPage,
    record_delimiter: 'windows',
    escape_formulas: true,
    // Spreadsheets of some countries end a cell at a semicolon, after which a formula could start.
    quoted_match: /[;\t\r\n]/,
    cast: {
      string: (value, { index }) =>
        value[0] === '-' && columns[index].startsWith('amount') ? { value, escape_formulas: false } : value,
    },
  });
}

/** Asking Luxon for an offset costs more than the rest of a row, so it is asked once for a day without a change. */
function timeWriter(zone: Zone): (utcTime: string) => string {
  if (zone.isUniversal && zone.offset(0) === 0) return (utcTime) => utcTime;
  const offsetsByDay = new Map<number, number | undefined>();
  return (utcTime) => {
    const time = Date.parse(utcTime);
    const day = Math.floor(time / DAY_MS);
    if (!offsetsByDay.has(day)) {
      const [first, last] = [zone.offset(day * DAY_MS), zone.offset((day + 1) * DAY_MS)];
      offsetsByDay.set(day, first === last ? first : undefined);
    }
    const minutes = Math.round(offsetsByDay.get(day) ?? zone.offset(time));
    const offset = [Math.abs(minutes) / 60, Math.abs(minutes) % 60].map((part) =>
      String(part | 0).padStart(2, '0'),
    );
    return `${new Date(time + minutes * 60_000).toISOString().slice(0, -1)}${minutes < 0 ? '-' : '+'}${offset.join(':')}`;
  };
}
