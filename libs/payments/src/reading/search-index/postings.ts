import { encodeRows, RowSet } from './row-set.js';
import { metadataTerm, type Term, VALUE_FIELDS, type ValueField, valueTerm, wordTerm } from './terms.js';
import { wordsOfName } from './words.js';

// A bucket's postings are text with one line for each term: a line break, the term, a space, and its rows.

export type IndexedRow = Record<ValueField | 'first_name' | 'last_name' | 'metadata', string | null> & {
  /** Its `payment_id`, counted from the start of its segment. */
  position: string | number;
};

type RowsByText = Map<string, number[]>;

/** Gathers the rows of one segment. Most values repeat, so each is turned into terms only once, at the end. */
export class PostingsBuilder {
  private readonly names: RowsByText = new Map();
  private readonly values = VALUE_FIELDS.map((): RowsByText => new Map());
  private readonly buckets = new Map<number, RowsByText>();

  add(row: IndexedRow): void {
    const offset = Number(row.position);
    addRow(this.names, row.first_name, offset);
    addRow(this.names, row.last_name, offset);
    for (let index = 0; index < VALUE_FIELDS.length; index++) {
      addRow(this.values[index], row[VALUE_FIELDS[index]], offset);
    }
    if (row.metadata === null) return;
    for (const [key, value] of Object.entries(JSON.parse(row.metadata) ?? {})) {
      this.addTerm(metadataTerm(key, String(value)), [offset]);
    }
  }

  /** The postings of each bucket that has any. */
  build(): Map<number, string> {
    for (const [name, offsets] of this.names) {
      for (const word of wordsOfName(name)) this.addTerm(wordTerm(word), [...offsets]);
    }
    VALUE_FIELDS.forEach((field, index) => {
      for (const [value, offsets] of this.values[index]) this.addTerm(valueTerm(field, value), offsets);
    });
    const postings = new Map<number, string>();
    for (const [bucket, terms] of this.buckets) {
      const lines = [''];
      for (const [text, offsets] of terms) lines.push(`${text} ${encodeRows(offsets)}`);
      postings.set(bucket, lines.join('\n'));
    }
    return postings;
  }

  private addTerm({ bucket, text }: Term, offsets: number[]): void {
    let terms = this.buckets.get(bucket);
    if (!terms) this.buckets.set(bucket, (terms = new Map()));
    const known = terms.get(text);
    if (known) for (const offset of offsets) known.push(offset);
    else terms.set(text, offsets);
  }
}

function addRow(rows: RowsByText, text: string | null, offset: number): void {
  if (text === null) return;
  const known = rows.get(text);
  if (known) known.push(offset);
  else rows.set(text, [offset]);
}

/** The rows of every term that has this start, or undefined if no term has. */
export function findRows(postings: string, start: string): RowSet | undefined {
  let rows: RowSet | undefined;
  for (let line = postings.indexOf(`\n${start}`); line >= 0;) {
    const end = postings.indexOf('\n', line + 1);
    rows ??= new RowSet();
    rows.addEncoded(postings.slice(postings.indexOf(' ', line) + 1, end < 0 ? undefined : end));
    line = end < 0 ? end : postings.indexOf(`\n${start}`, end);
  }
  return rows;
}
