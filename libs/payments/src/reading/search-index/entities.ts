import { Column, Entity, Index, PrimaryColumn } from 'typeorm';

/** Segment n holds the payments whose `payment_id`, divided by this and rounded down, is n. */
export const SEGMENT_SIZE = 16_384;

/**
 * Every transaction that inserts payments starts with this. The indexer takes the same row exclusively for an
 * instant, after which no row can still appear below the highest `payment_id` that it saw before.
 */
export const SEARCH_BARRIER = 'SELECT id FROM payment_search_barrier LOCK IN SHARE MODE';

@Entity('payment_search_barrier')
export class SearchBarrier {
  @PrimaryColumn('tinyint')
  id!: number;
}

@Entity('payment_search_segments')
export class SearchSegment {
  @PrimaryColumn('bigint')
  segment!: string;

  /** The `DATE_RANK` of its oldest and newest payment. Both are null until it has been indexed. */
  @Column('bigint', { nullable: true })
  oldest!: string | null;

  @Column('bigint', { nullable: true })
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

  @Index('by_segment')
  @PrimaryColumn('bigint')
  segment!: string;

  @Column('mediumtext')
  postings!: string;
}
