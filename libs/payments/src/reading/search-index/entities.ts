import { Column, Entity, PrimaryColumn } from 'typeorm';

/** Segment n holds the payments whose `payment_id`, divided by this and rounded down, is n. */
export const SEGMENT_SIZE = 16_384;

export function segmentOf(paymentId: string): string {
  return String(BigInt(paymentId) >> BigInt(Math.log2(SEGMENT_SIZE)));
}

/** The first and the last `payment_id` that a segment can hold. */
export function idsOfSegment(segment: string): [first: bigint, last: bigint] {
  const first = BigInt(segment) * BigInt(SEGMENT_SIZE);
  return [first, first + BigInt(SEGMENT_SIZE - 1)];
}

@Entity('payment_search_segments')
export class SearchSegment {
  @PrimaryColumn('bigint')
  segment!: string;

  /** The `DATE_TEXT` of its oldest and newest payment. Both are null until it has been indexed. */
  @Column('char', { length: 19, nullable: true })
  oldest!: string | null;

  @Column('char', { length: 19, nullable: true })
  newest!: string | null;

  /**
   * How many inserts and erasures the index does not hold yet. While it is above 0, searches read the segment's rows.
   * Rows get their numbers before they commit, so a payment can appear in a segment that is indexed already.
   */
  @Column('int', { default: 0 })
  changes!: number;
}

/** The terms of one segment that start alike, and the payments that have each: see postings.ts. */
@Entity('payment_search_buckets')
export class SearchBucket {
  @PrimaryColumn('int')
  bucket!: number;

  @PrimaryColumn('bigint')
  segment!: string;

  @Column('mediumtext')
  postings!: string;
}
