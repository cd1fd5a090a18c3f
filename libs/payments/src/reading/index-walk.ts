import type { PageRequest, PaymentRows, RowChoice } from './payment-rows.js';
import type { RowSet } from './search-index/row-set.js';
import { idsOfSegment, type IndexedSegment, type SearchIndex } from './search-index/search-index.js';
import { newestFirst, type Position } from './selection.js';
import { toDateText } from '../model/payment-sql.js';
import type { StatusCheck } from './status-check.js';

/** From this many candidates on, reading a segment through costs less than looking each of them up. */
const MOST_LOOK_UPS = 3000;
const UNINDEXED_ROWS_PER_READ = 100_000n;
const FIRST_SEGMENTS = 6;
const MOST_SEGMENTS = 384;

/** Finds one page through the search index. It goes from the newest segments back, until no other can improve the page. */
export class IndexWalk {
  private found: Position[] = [];

  constructor(
    private readonly index: SearchIndex,
    private readonly rows: PaymentRows,
    private readonly request: PageRequest,
    /** Given if the selection has a single status. */
    private readonly status?: StatusCheck,
  ) {}

  async run(): Promise<Position[]> {
    const indexed = await this.index.segments();
    await Promise.all([this.readUnindexed(indexed.at(-1)), this.readIndexed(indexed)]);
    return this.found;
  }

  private async readIndexed(indexed: IndexedSegment[]): Promise<void> {
    const terms = this.request.selection.alternatives!.map((conditions) => [
      ...conditions.flatMap((condition) => condition.terms),
      ...(this.status?.terms ?? []),
    ]);
    let remaining = indexed.filter((segment) => overlaps(segment, this.request));
    remaining.sort((a, b) => (a.newest < b.newest ? 1 : -1));
    for (let count = FIRST_SEGMENTS; ; count = Math.min(count * 8, MOST_SEGMENTS)) {
      remaining = remaining.filter((segment) => this.couldImprove(segment));
      if (remaining.length === 0) return;
      const segments = remaining.splice(0, count);
      const candidates = await this.index.candidates(segments, terms);
      await this.status?.narrow(segments, candidates);
      await this.readCandidates(segments, candidates);
    }
  }

  /** Usually these are less than one segment. After an upgrade they are all rows, until a processor has caught up. */
  private async readUnindexed(lastIndexed: IndexedSegment | undefined): Promise<void> {
    const lowest = lastIndexed && idsOfSegment(lastIndexed.segment)[1] + 1n;
    for (let last = await this.rows.highestId(); last !== undefined;) {
      const first = last - UNINDEXED_ROWS_PER_READ;
      if (lowest !== undefined && first <= lowest) return this.read({ first: lowest, last });
      await this.read({ first, last });
      last = await this.rows.highestId(first);
      if (lowest !== undefined && last !== undefined && last < lowest) return;
    }
  }

  private async readCandidates(segments: IndexedSegment[], candidates: RowSet[]): Promise<void> {
    const ids: bigint[] = [];
    for (const [index, rows] of candidates.entries()) {
      if (!this.couldImprove(segments[index])) break;
      const [first, last] = idsOfSegment(segments[index].segment);
      const offsets = rows.offsets();
      if (offsets.length >= MOST_LOOK_UPS) await this.read({ first, last });
      else for (const offset of offsets) ids.push(first + BigInt(offset));
      if (ids.length >= 10 * this.request.limit) await this.read({ ids: ids.splice(0) });
    }
    await this.read({ ids });
  }

  private async read(rows: RowChoice): Promise<void> {
    const more = await this.rows.matching(rows, this.request, this.dateOfLastPlace());
    this.found = [...this.found, ...more].sort(newestFirst).slice(0, this.request.limit);
  }

  private couldImprove({ newest }: IndexedSegment): boolean {
    return newest >= (this.dateOfLastPlace() ?? '');
  }

  /** Undefined until the page is full. */
  private dateOfLastPlace(): string | undefined {
    return this.found.at(this.request.limit - 1)?.date;
  }
}

function overlaps(
  { oldest, newest }: IndexedSegment,
  { selection: { start, end }, after }: PageRequest,
): boolean {
  if (start && newest < toDateText(start)) return false;
  if (end && oldest >= toDateText(end)) return false;
  return !after || oldest <= after.date;
}
