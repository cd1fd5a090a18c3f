import { SEGMENT_SIZE } from './entities.js';
import { MOST_ROW_BYTES, type RowSet, writeRows } from './row-set.js';
import { bucketOfCode, bucketOfWord, codeOf, writeCode } from './terms.js';
import { PAYER_NAME } from '../../model/payment-sql.js';
import { numbersOfReference, wordsOfName } from '../../model/words.js';

// A bucket's postings are lines of text: a line break, a term, a space, and some rows. A term can have several lines.

/** UTF-8 never has this byte, so it can end any field. */
const FIELD_END = '\xff';
const NOT_ASCII = /[\x80-\xff]/;
/** In UTF-8, each character of such a script starts with one of these bytes. */
const MAY_BE_UNSPACED = /[\xe0-\xf4]/;
const LINE_BREAK = '\n'.charCodeAt(0);
const SPACE = ' '.charCodeAt(0);

const FIELDS = [
  `payment_id & ${SEGMENT_SIZE - 1}`,
  `CONCAT_WS(',', COALESCE(provider, ''), COALESCE(currency, ''), client, payment_mode)`,
  PAYER_NAME,
  ...['payment_ref_no', 'order_ref', 'metadata'].map((column) => `COALESCE(${column}, '')`),
  'COALESCE(amount, 0)',
];

/** Packs the rows of a SELECT into one value. To receive them as rows would cost more than to index them. */
export const PACKED_ROWS = `GROUP_CONCAT(CONCAT_WS(CAST(x'FF' AS BINARY), ${FIELDS.join()}, '') SEPARATOR '')`;

/** Gathers the rows of one segment. Until they are needed as text, fields have one character for each byte. */
export class PostingsBuilder {
  // These mostly repeat, so each is turned into terms only once, at the end.
  private readonly names = new Map<string, number[]>();
  private readonly kinds = new Map<string, number[]>();
  // These mostly differ, so a code and an offset share a number, which gives the garbage collector no work.
  private readonly values: number[] = [];
  private readonly postings = new Map<number, string>();

  /** Takes the `PACKED_ROWS` of `count` rows. If MySQL has cut them short, it adds none and returns false. */
  add(packed: Buffer, count: number): boolean {
    const fields = packed.toString('latin1').split(FIELD_END);
    if (fields.length !== count * FIELDS.length + 1) return false;
    for (let at = 0; at + 1 < fields.length; at += FIELDS.length) {
      const [row, kind, name, reference, order, metadata, amount] = fields.slice(at, at + FIELDS.length);
      const offset = Number(row);
      listOf(this.kinds, kind).push(offset);
      // The parts of names repeat far more than whole names do, but an unspaced script has words that span parts.
      for (const part of MAY_BE_UNSPACED.test(name) ? [name] : name.split(' '))
        listOf(this.names, part).push(offset);
      this.addValue(codeOf('payment_ref_no', toText(reference)), offset);
      for (const number of numbersOfReference(reference))
        this.addValue(codeOf('reference_number', number), offset);
      if (order !== '') this.addValue(codeOf('order_ref', toText(order)), offset);
      if (metadata !== '') this.addMetadata(toText(metadata), offset);
      this.addValue(codeOf('amount', amount), offset);
    }
    return true;
  }

  /** The postings of each bucket that has any. */
  build(): Map<number, string> {
    this.writeValues();
    const line = Buffer.allocUnsafe(MOST_ROW_BYTES + 8);
    for (const [kind, offsets] of this.kinds) {
      const rows = line.toString('latin1', 0, writeRows(line, 0, offsets, offsets.length));
      for (const code of codesOfKind(toText(kind))) {
        this.append(bucketOfCode(code), `\n${line.toString('latin1', 0, writeCode(line, 0, code))} ${rows}`);
      }
    }
    for (const [word, offsets] of this.rowsOfWords()) {
      const rows = line.toString('latin1', 0, writeRows(line, 0, offsets, offsets.length));
      this.append(bucketOfWord(word), `\n${word} ${rows}`);
    }
    return this.postings;
  }

  private addMetadata(json: string, offset: number): void {
    for (const [key, value] of Object.entries(JSON.parse(json) ?? {})) {
      this.addValue(codeOf('metadata', String(value), key), offset);
    }
  }

  private addValue(code: number, offset: number): void {
    this.values.push(code * SEGMENT_SIZE + offset);
  }

  /** Each word of a name, and each first letter of a word. */
  private rowsOfWords(): Map<string, number[]> {
    const words = new Map<string, number[]>();
    for (const [name, offsets] of this.names) {
      for (const word of wordsOfName(toText(name))) {
        const [initial] = word;
        for (const rows of [listOf(words, word), listOf(words, initial)]) {
          for (const offset of offsets) rows.push(offset);
        }
      }
    }
    return words;
  }

  /** There is a line for nearly each value, so they are written as bytes, with no string for each. */
  private writeValues(): void {
    const sorted = new Float64Array(this.values).sort();
    const text = Buffer.allocUnsafe(16 * MOST_ROW_BYTES);
    const offsets: number[] = [];
    let [bucket, at] = [0, 0];
    const flush = (): void => {
      if (at > 0) this.append(bucket, text.toString('latin1', 0, at));
      at = 0;
    };
    for (let index = 0; index < sorted.length;) {
      const code = Math.floor(sorted[index] / SEGMENT_SIZE);
      const first = code * SEGMENT_SIZE;
      let count = 0;
      while (index < sorted.length && sorted[index] - first < SEGMENT_SIZE) {
        offsets[count++] = (sorted[index++] - first) | 0;
      }
      if (bucketOfCode(code) !== bucket || at > text.length - 2 * MOST_ROW_BYTES) flush();
      bucket = bucketOfCode(code);
      text[at] = LINE_BREAK;
      at = writeCode(text, at + 1, code);
      text[at] = SPACE;
      at = writeRows(text, at + 1, offsets, count);
    }
    flush();
  }

  private append(bucket: number, lines: string): void {
    this.postings.set(bucket, (this.postings.get(bucket) ?? '') + lines);
  }
}

function listOf(lists: Map<string, number[]>, key: string): number[] {
  let list = lists.get(key);
  if (!list) lists.set(key, (list = []));
  return list;
}

function toText(field: string): string {
  return NOT_ASCII.test(field) ? Buffer.from(field, 'latin1').toString() : field;
}

function codesOfKind(kind: string): number[] {
  const [provider, currency, client, ...mode] = kind.split(',');
  return [
    codeOf('has_provider', provider ? '1' : '0'),
    codeOf('provider', provider),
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
