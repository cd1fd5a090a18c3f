import type { Zone } from 'luxon';

const DAY_MS = 86_400_000;
const STARTS_FORMULA = /^[=+\-@\t\r\uff1d\uff0b\uff0d\uff20]/;
/** Spreadsheets of some countries end a cell at a semicolon or a tab, after which a formula could start. */
const NEEDS_QUOTES = /[",;\t\r\n]/;

/**
 * The pages as one CSV file. Columns that end in `_at` or `_date` hold times in UTC, and are written in `zone`.
 * Cells are written here, since a general CSV library takes as long for a row as MySQL and its driver do.
 */
export async function* csvChunks<Row>(
  pages: AsyncIterable<Row[]>,
  columns: (keyof Row & string)[],
  zone: Zone,
): AsyncGenerator<string> {
  const inZone = timeWriter(zone);
  const writers = columns.map((column) =>
    /_(at|date)$/.test(column) ? inZone : column.startsWith('amount') ? String : toTextCell,
  );
  const toLine = (row: Row): string =>
    columns.map((column, index) => (row[column] == null ? '' : writers[index](row[column] as string))).join();
  // The byte-order mark tells Excel that it is UTF-8. The header waits for the first page, which may still fail.
  let header = `\ufeff${columns.join()}\r\n`;
  for await (const page of pages) {
    yield header + page.map((row) => `${toLine(row)}\r\n`).join('');
    header = '';
  }
}

/** A text that a spreadsheet would take for a formula gets an apostrophe. */
function toTextCell(value: unknown): string {
  if (typeof value === 'number') return String(value);
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  const safe = STARTS_FORMULA.test(text) ? `'${text}` : text;
  return NEEDS_QUOTES.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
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
