import { Injectable } from '@nestjs/common';
import { In, IsNull, Not } from 'typeorm';
import { Database } from '#platform';
import { SearchBucket, SearchSegment, SEGMENT_SIZE } from './entities.js';
import { findRows } from './postings.js';
import type { RowSet } from './row-set.js';
import type { TermLookup } from './terms.js';

export interface IndexedSegment {
  segment: string;
  oldest: string;
  newest: string;
}

/** The first and the last `payment_id` that a segment can hold. */
export function idsOfSegment(segment: string | bigint): [first: bigint, last: bigint] {
  const first = BigInt(segment) * BigInt(SEGMENT_SIZE);
  return [first, first + BigInt(SEGMENT_SIZE - 1)];
}

/** Reads the index that `SearchIndexer` writes. It may name a payment that does not match, and never misses one. */
@Injectable()
export class SearchIndex {
  constructor(private readonly database: Database) {}

  /** In the order of their numbers. Every payment up to the end of the last one is in the index. */
  segments(): Promise<IndexedSegment[]> {
    return this.database.run((manager) =>
      manager
        .createQueryBuilder(SearchSegment, 'indexed')
        .select(['segment', 'oldest', 'newest'])
        .where({ newest: Not(IsNull()) })
        .orderBy('segment')
        .getRawMany<IndexedSegment>(),
    );
  }

  /** For each segment, the offsets of the rows that have all the terms of one of the alternatives. */
  async candidates(segments: IndexedSegment[], alternatives: TermLookup[][]): Promise<number[][]> {
    const postings = await this.postingsOf(segments, alternatives.flat());
    return segments.map(({ segment }) => {
      const rowsWith = ({ buckets, start }: TermLookup): RowSet | undefined =>
        findRows(buckets.map((bucket) => postings.get(`${bucket} ${segment}`) ?? '').join(''), start);
      let found: RowSet | undefined;
      for (const [first, ...others] of alternatives) {
        const rows = others.reduce(
          (common, lookup) => common && both(common, rowsWith(lookup)),
          rowsWith(first),
        );
        if (rows && found) found.addAll(rows);
        found ??= rows;
      }
      return found?.offsets() ?? [];
    });
  }

  private async postingsOf(segments: IndexedSegment[], lookups: TermLookup[]): Promise<Map<string, string>> {
    const rows = await this.database.run((manager) =>
      manager
        .createQueryBuilder(SearchBucket, 'stored_bucket')
        .select(['bucket', 'segment', 'postings'])
        .where({
          bucket: In(lookups.flatMap(({ buckets }) => buckets)),
          segment: In(segments.map(({ segment }) => BigInt(segment))),
        })
        .getRawMany<SearchBucket>(),
    );
    return new Map(rows.map(({ bucket, segment, postings }) => [`${bucket} ${segment}`, postings]));
  }
}

function both(rows: RowSet, others: RowSet | undefined): RowSet | undefined {
  if (others) rows.keepOnly(others);
  return others && rows;
}
