import { SEGMENT_SIZE } from './entities.js';

/** From this many rows on, a bitmap is shorter than a list. */
const BITMAP_FROM = 512;
const BITMAP_MARK = '=';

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
  private readonly bitmap = Buffer.allocUnsafe(SEGMENT_SIZE / 8).fill(0);

  /** Takes what `encodeRows` wrote. */
  addEncoded(text: string): void {
    if (text[0] === BITMAP_MARK) return this.addBitmap(Buffer.from(text.slice(1), 'base64'));
    for (const offset of text.split(',')) this.bitmap[+offset >> 3] |= 1 << (+offset & 7);
  }

  addAll(other: RowSet): void {
    this.addBitmap(other.bitmap);
  }

  keepOnly({ bitmap }: RowSet): void {
    for (let index = 0; index < bitmap.length; index++) this.bitmap[index] &= bitmap[index];
  }

  offsets(): number[] {
    const { bitmap } = this;
    const offsets: number[] = [];
    for (let index = 0; index < bitmap.length; index++) {
      for (let bit = 0; bitmap[index] >> bit; bit++) {
        if ((bitmap[index] >> bit) & 1) offsets.push(index * 8 + bit);
      }
    }
    return offsets;
  }

  private addBitmap(bitmap: Buffer): void {
    for (let index = 0; index < bitmap.length; index++) this.bitmap[index] |= bitmap[index];
  }
}
