import { SEGMENT_SIZE } from './entities.js';

/** From this many rows on, a bitmap is shorter than a list. */
const BITMAP_FROM = 512;
const BITMAP_MARK = '=';
const ZERO = '0'.charCodeAt(0);

/** Writes rows, given by their offsets in a segment, as a list of numbers or as a bitmap in base64. */
export function encodeRows(offsets: number[]): string {
  if (offsets.length === 1) return `${offsets[0]}`;
  if (offsets.length < BITMAP_FROM) return offsets.join();
  const bitmap = Buffer.alloc(SEGMENT_SIZE / 8);
  for (const offset of offsets) bitmap[offset >> 3] |= 1 << (offset & 7);
  return BITMAP_MARK + bitmap.toString('base64');
}

/** Some of the rows of one segment. */
export class RowSet {
  private readonly bytes = Buffer.allocUnsafe(SEGMENT_SIZE / 8).fill(0);
  /** The same bits, for going through them 32 at a time. */
  private readonly words = new Int32Array(this.bytes.buffer, this.bytes.byteOffset, SEGMENT_SIZE / 32);

  /** Takes what `encodeRows` wrote, from a part of a longer text. */
  addEncoded(text: string, start: number, end: number): void {
    if (text[start] === BITMAP_MARK) {
      const other = new RowSet();
      other.bytes.write(text.slice(start + 1, end), 'base64');
      return this.addAll(other);
    }
    for (let at = start, offset = 0; at <= end; at++) {
      const digit = text.charCodeAt(at) - ZERO;
      // A comma, a line break and the end of the text are all no digit.
      if (digit >= 0) {
        offset = offset * 10 + digit;
      } else {
        this.bytes[offset >> 3] |= 1 << (offset & 7);
        offset = 0;
      }
    }
  }

  addAll({ words }: RowSet): void {
    for (let index = 0; index < words.length; index++) this.words[index] |= words[index];
  }

  keepOnly({ words }: RowSet): void {
    for (let index = 0; index < words.length; index++) this.words[index] &= words[index];
  }

  /** Up to `limit` of them. */
  offsets(limit = SEGMENT_SIZE): number[] {
    const offsets: number[] = [];
    for (let word = 0; word < this.words.length && offsets.length < limit; word++) {
      if (this.words[word] === 0) continue;
      for (let offset = word * 32; offset < word * 32 + 32; offset++) {
        if (this.bytes[offset >> 3] & (1 << (offset & 7))) offsets.push(offset);
      }
    }
    return offsets;
  }
}
