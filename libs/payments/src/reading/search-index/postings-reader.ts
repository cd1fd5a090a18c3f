import { type Database, sqlValue } from '#platform';
import { SearchBucket } from './entities.js';
import { findRows } from './postings.js';
import { RowSet } from './row-set.js';
import type { TermLookup } from './terms.js';

/** Checking this many rows costs about as much as looking up another term. */
const FEW_ROWS = 16;

export interface IndexedSegment {
  segment: string;
  oldest: string;
  newest: string;
}

/** Finds candidates in the postings. It may name a payment that does not match, and never misses one. */
export class PostingsReader {
  constructor(private readonly database: Database) {}

  /** For each segment, the rows that may have all the terms of one of the alternatives. */
  async candidates(segments: IndexedSegment[], alternatives: TermLookup[][]): Promise<RowSet[]> {
    const numbers = segments.map(({ segment }) => segment);
    const found = await Promise.all(alternatives.map((terms) => this.rowsWithAll(numbers, terms)));
    return numbers.map((segment) => {
      const [rows = new RowSet(), ...others] = found.flatMap((bySegment) => bySegment.get(segment) ?? []);
      for (const other of others) rows.addAll(other);
      return rows;
    });
  }

  /** Each further term is read only for segments that still have rows, so the rarest should come first. */
  private async rowsWithAll(
    segments: string[],
    [first, ...others]: TermLookup[],
  ): Promise<Map<string, RowSet>> {
    const found = await this.rowsWith(segments, first);
    for (const term of others) {
      const sets = [...found.values()];
      if (sets.length <= FEW_ROWS && sets.reduce((sum, { size }) => sum + size, 0) <= FEW_ROWS) break;
      const withTerm = await this.rowsWith([...found.keys()], term);
      for (const [segment, rows] of found) {
        if (withTerm.has(segment)) rows.keepOnly(withTerm.get(segment)!);
        else found.delete(segment);
      }
    }
    return found;
  }

  private async rowsWith(segments: string[], { buckets, starts }: TermLookup): Promise<Map<string, RowSet>> {
    const found = new Map<string, RowSet>();
    if (segments.length === 0) return found;
    const hasTerm = starts.map(
      (start) => `LOCATE(${sqlValue(Buffer.from(`\n${start}`))}, CAST(postings AS BINARY)) > 0`,
    );
    const rows = await this.database.run((manager) =>
      manager
        .createQueryBuilder(SearchBucket, 'stored_bucket')
        .select(['segment', 'postings'])
        .where(`bucket IN (${buckets.join()}) AND segment IN (${segments.join()})`)
        // Most buckets lack a rare term, and those need not be sent.
        .andWhere(`(${hasTerm.join(' OR ')})`)
        .getRawMany<SearchBucket>(),
    );
    for (const { segment, postings } of rows) {
      if (!found.has(segment)) found.set(segment, new RowSet());
      for (const start of starts) findRows(postings, start, found.get(segment)!);
    }
    return found;
  }
}
