import { Column, Entity, PrimaryColumn } from 'typeorm';

/** Segment n holds the payments whose `payment_id`, divided by this and rounded down, is n. */
export const SEGMENT_SIZE = 16_384;

/** A payment's date as text that sorts as the column does, missing dates and zero dates included. */
export const DATE_TEXT = `COALESCE(CAST(payment_date AS CHAR), '')`;

/**
 * Has one row, which every transaction that inserts payments first locks in shared mode. The indexer locks it
 * exclusively for an instant, after which no payment can still appear below the highest `payment_id` that it saw.
 */
@Entity('payment_search_barrier')
export class SearchBarrier {
  @PrimaryColumn('tinyint')
  id!: number;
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

  /** How many of its payers have been erased since it was indexed. */
  @Column('int', { default: 0 })
  erasures!: number;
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
