import { SEGMENT_SIZE } from './entities.js';
import { encodeRows, type RowSet } from './row-set.js';
import { ALL_BUCKETS, codeOf, type Term, termOfCode, wordTerm } from './terms.js';
import { wordsOfName } from './words.js';

// A bucket's postings are lines of text: a line break, a term, a space, and some rows. A term can have several lines.

/** The columns of `IndexedRow`. Those with few values travel as one, since each column has its cost. */
export const INDEXED_COLUMNS = `first_name, last_name, payment_ref_no, amount, metadata,
  CONCAT_WS(',', provider IS NOT NULL, COALESCE(currency, ''), client, payment_mode) AS kind`;

export type IndexedRow = Record<
  'first_name' | 'last_name' | 'payment_ref_no' | 'amount' | 'metadata',
  string | null
> & {
  kind: string;
  /** Its `payment_id`, counted from the start of its segment. */
  position: string | number;
};

/** Gathers the rows of one segment. */
export class PostingsBuilder {
  // These mostly repeat, so each is turned into terms only once, at the end.
  private readonly names = new Map<string, number[]>();
  private readonly kinds = new Map<string, number[]>();
  // These mostly differ, so a code and an offset share a number, which gives the garbage collector no work.
  private readonly values: number[] = [];
  private readonly lines = ALL_BUCKETS.map((): string[] => ['']);

  add(row: IndexedRow): void {
    const offset = Number(row.position);
    addRow(this.names, row.first_name, offset);
    addRow(this.names, row.last_name, offset);
    addRow(this.kinds, row.kind, offset);
    if (row.payment_ref_no !== null) this.addValue(codeOf('payment_ref_no', row.payment_ref_no), offset);
    if (row.amount !== null) this.addValue(codeOf('amount', row.amount), offset);
    if (row.metadata === null) return;
    for (const [key, value] of Object.entries(JSON.parse(row.metadata) ?? {})) {
      this.addValue(codeOf('metadata', String(value), key), offset);
    }
  }

  /** The postings of each bucket that has any. */
  build(): Map<number, string> {
    for (const [name, offsets] of this.names) {
      for (const word of wordsOfName(name)) this.write(wordTerm(word), offsets);
    }
    for (const [kind, offsets] of this.kinds) {
      for (const code of codesOfKind(kind)) this.write(termOfCode(code), offsets);
    }
    this.writeValues();
    const postings = this.lines.map((lines, bucket): [number, string] => [bucket, lines.join('\n')]);
    return new Map(postings.filter(([, text]) => text !== ''));
  }

  private addValue(code: number, offset: number): void {
    this.values.push(code * SEGMENT_SIZE + offset);
  }

  private writeValues(): void {
    const sorted = new Float64Array(this.values).sort();
    let bucket = 0;
    for (let index = 0; index < sorted.length;) {
      const code = Math.floor(sorted[index] / SEGMENT_SIZE);
      const first = code * SEGMENT_SIZE;
      const offsets: number[] = [];
      while (index < sorted.length && sorted[index] - first < SEGMENT_SIZE)
        offsets.push((sorted[index++] - first) | 0);
      const term = termOfCode(code);
      // Joining a bucket as soon as it is complete lets its many short strings die young.
      if (term.bucket !== bucket) this.lines[bucket] = [this.lines[bucket].join('\n')];
      bucket = term.bucket;
      this.write(term, offsets);
    }
  }

  private write({ bucket, text }: Term, offsets: number[]): void {
    this.lines[bucket].push(`${text} ${encodeRows(offsets)}`);
  }
}

function addRow(rows: Map<string, number[]>, text: string | null, offset: number): void {
  if (text === null) return;
  const known = rows.get(text);
  if (known) known.push(offset);
  else rows.set(text, [offset]);
}

function codesOfKind(kind: string): number[] {
  const [hasProvider, currency, client, ...mode] = kind.split(',');
  return [
    codeOf('has_provider', hasProvider),
    codeOf('currency', currency),
    codeOf('client', client),
    codeOf('payment_mode', mode.join(',')),
  ];
}

/** Adds the rows of every term that has this start. */
export function findRows(postings: string, start: string, rows: RowSet): void {
  for (let line = postings.indexOf(`\n${start}`); line >= 0;) {
    const next = postings.indexOf('\n', line + 1);
    const end = next < 0 ? postings.length : next;
    rows.addEncoded(postings, postings.indexOf(' ', line) + 1, end);
    line = postings.indexOf(`\n${start}`, end);
  }
}
