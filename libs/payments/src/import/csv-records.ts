import { TextDecoder } from 'node:util';
import { CsvError, type Options, Parser } from 'csv-parse';
import { parse } from 'csv-parse/sync';
import { Columns } from './columns.js';
import type { ImportOptions } from './import-options.js';
import { ImportProblem, UnreadableFile } from './import-problem.js';

const SEPARATORS = [',', ';', '\t', '|'];
const MOST_ROWS_ABOVE_HEADER = 100;
/** A payment with all of its metadata has about 30,000 characters. */
const LONGEST_ROW_BYTES = 500_000;
const LINE_BREAK = /\r\n|\r|\n/g;

const BYTE_ORDER_MARKS: Record<string, string> = { fffe: 'utf-16le', feff: 'utf-16be', efbb: 'utf-8' };

// `RowShape` checks the quotes and the number of cells, since it can say more about them and go on with the next row.
const AS_SPREADSHEETS_WRITE: Options = {
  record_delimiter: ['\r\n', '\n', '\r'],
  relax_column_count: true,
  relax_quotes: true,
  ltrim: true,
  raw: true,
  max_record_size: LONGEST_ROW_BYTES,
};

export const TEXT_AFTER_QUOTE = new ImportProblem(
  'A cell goes on after its closing quotation mark. Within a quoted cell, each quotation mark has to be doubled',
);

export interface CsvRecord {
  /** The line on which it starts, as an editor counts. */
  line: number;
  cells: string[];
  /** The row as the file has it. */
  raw: string;
}

type Parsed = { record: string[]; raw: string };

export interface CsvTable {
  separator: string;
  header: CsvRecord;
  columns: Columns;
  /** What follows the header, some at a time, without empty rows. */
  rows: AsyncIterable<CsvRecord[]>;
}

/** Finds the separator and the header in the first chunk, which should have 64 kB or the whole file. */
export async function openCsv(bytes: AsyncIterable<Buffer>, options: ImportOptions): Promise<CsvTable> {
  const texts = decode(bytes, options.encoding);
  const start = (await texts.next()).value ?? '';
  const { separator, header, columns } = findHeader(start, options);
  const fromHeader = start.replace(
    new RegExp(`^(?:[^\\r\\n]*(?:\\r\\n|\\r(?!\\n)|\\n)){${header.line - 1}}`),
    '',
  );
  return {
    separator,
    header,
    columns,
    rows: readRows(fromHeader, texts, separator, header.line, columns.problems()),
  };
}

async function* decode(bytes: AsyncIterable<Buffer>, encoding = 'utf-8'): AsyncGenerator<string, undefined> {
  // Some versions of Node misread Windows-1252 unless `stream` is set, which it is for every chunk.
  let decoder: TextDecoder | undefined;
  let line = 1;
  const checked = (text: string): string => {
    // The decoder puts U+FFFD in place of what it cannot read, and UTF-16 that is read as UTF-8 has NULs.
    const bad = text.search(/[\0\ufffd]/);
    line += countLineBreaks(bad < 0 ? text : text.slice(0, bad));
    if (bad < 0) return text;
    const detail =
      `The file is not text in ${decoder?.encoding}, or has a NUL or a damaged character. ` +
      'Save it as "CSV UTF-8", or name its encoding';
    throw new UnreadableFile(line, [new ImportProblem(detail, 'encoding', ['windows-1252', 'utf-16le'])]);
  };
  let carried = '';
  for await (const chunk of bytes) {
    decoder ??= new TextDecoder(BYTE_ORDER_MARKS[chunk.toString('hex', 0, 2)] ?? encoding);
    const text = carried + decoder.decode(chunk, { stream: true });
    // A CR waits for the LF that may follow, so that the two count as one line.
    carried = text.endsWith('\r') ? '\r' : '';
    yield checked(carried ? text.slice(0, -1) : text);
  }
  yield checked(carried + (decoder?.decode() ?? ''));
}

/** The header is the first row that names an amount and a payer, under the separator that lets it. */
function findHeader(
  start: string,
  options: ImportOptions,
): { separator: string; header: CsvRecord; columns: Columns } {
  const candidates = SEPARATORS.flatMap((separator) => {
    const records = parse(start, {
      ...AS_SPREADSHEETS_WRITE,
      delimiter: separator,
      to: MOST_ROWS_ABOVE_HEADER + 1,
      skip_records_with_error: true,
    }) as unknown as Parsed[];
    return numbered(records, { line: 1 }).map((header) => {
      const columns = new Columns(header.cells, options);
      return {
        separator,
        header,
        columns,
        width: header.cells.filter((cell) => /^\P{N}+$/u.test(cell)).length,
      };
    });
  });
  const complete = candidates.filter(({ columns }) => columns.namesAmountAndPayer);
  complete.sort((a, b) => a.header.line - b.header.line);
  // Without one, the row with the most known names, or else with the most words, is the one to show in the message.
  candidates.sort((a, b) => b.columns.recognized - a.columns.recognized || b.width - a.width);
  const best = complete.at(0) ?? candidates.at(0);
  if (!best) throw new UnreadableFile(1, [new ImportProblem('The file has no header and no rows')]);
  return best;
}

async function* readRows(
  start: string,
  rest: AsyncIterable<string>,
  separator: string,
  headerLine: number,
  problems: ImportProblem[],
): AsyncGenerator<CsvRecord[]> {
  if (problems.length > 0) throw new UnreadableFile(headerLine, problems);
  const parser = new Parser({ ...AS_SPREADSHEETS_WRITE, delimiter: separator, rtrim: true });
  const records: Parsed[] = [];
  const position = { line: headerLine };
  let header: string[] | undefined;
  // Sheets that were pasted together repeat their header.
  const isData = ({ cells }: CsvRecord): boolean =>
    cells[0] !== (header ??= cells)[0] || cells.join() !== header.join();
  parser.on('data', (record: Parsed) => records.push(record)).on('error', () => undefined);

  async function feed(text?: string): Promise<Error | null | undefined> {
    const error = await new Promise<Error | null | undefined>((done) =>
      text === undefined ? parser.end(done) : parser.write(text, done),
    );
    // This also lets the gateway answer other requests between two chunks.
    await new Promise(setImmediate);
    return error;
  }

  for (const texts of [[start], rest, [undefined]]) {
    for await (const text of texts) {
      const error = await feed(text);
      yield numbered(records.splice(0), position).filter(isData);
      if (error) throw error instanceof CsvError ? brokenQuotes(error, position.line) : error;
    }
  }
}

function brokenQuotes({ code }: CsvError, line: number): UnreadableFile {
  const unclosed = `The row has a quotation mark that is never closed, or is longer than ${LONGEST_ROW_BYTES / 1000} kB`;
  const isAfterQuote = code === 'CSV_NON_TRIMABLE_CHAR_AFTER_CLOSING_QUOTE';
  return new UnreadableFile(line, [isAfterQuote ? TEXT_AFTER_QUOTE : new ImportProblem(unclosed)]);
}

/** Gives each record its line and drops the empty ones. The parser's own count would cost as much as the parsing. */
function numbered(records: Parsed[], position: { line: number }): CsvRecord[] {
  const numberedRecords: CsvRecord[] = [];
  for (const { record: cells, raw } of records) {
    if (cells.some((cell) => cell.trim() !== '')) numberedRecords.push({ line: position.line, cells, raw });
    position.line++;
    for (const cell of cells) position.line += countLineBreaks(cell);
  }
  return numberedRecords;
}

function countLineBreaks(text: string): number {
  return text.includes('\n') || text.includes('\r') ? text.match(LINE_BREAK)!.length : 0;
}
