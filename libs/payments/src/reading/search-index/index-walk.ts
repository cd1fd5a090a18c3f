import type { Database } from '#platform';
import { MOST_VALUES_PER_LIST, toDateText } from '../../model/payment-sql.js';
import type { PageRequest, PaymentRows, RowChoice } from '../payment-rows.js';
import { newestFirst, type Position } from '../selection.js';
import { idsOfSegment, SearchSegment } from './entities.js';
import { capturedWith } from './partial-captures.js';
import { type IndexedSegment, PostingsReader } from './postings-reader.js';
import type { RowSet } from './row-set.js';
import { StatusCheck } from './status-check.js';
import { lookUpsOf } from './terms.js';

/** From this many candidates on, reading a segment through costs less than looking each of them up. */
const MOST_LOOK_UPS = 3000;
const UNINDEXED_ROWS_PER_READ = 100_000n;
const FIRST_SEGMENTS = 6;
const MOST_SEGMENTS = 384;

/** Finds one page through the search index. It goes from the newest segments back, until no other can improve the page. */
export class IndexWalk {
  private found: Position[] = [];

  constructor(
    private readonly database: Database,
    private readonly rows: PaymentRows,
    private readonly request: PageRequest,
  ) {}

  async run(): Promise<Position[]> {
    const all = await this.database.run((manager) =>
      manager.find(SearchSegment, { order: { segment: 'ASC' } }),
    );
    const covered = all.slice(0, all.findLastIndex(({ newest }) => newest !== null) + 1);
    await Promise.all([
      this.readUnindexed(covered.at(-1)),
      this.readChanged(covered.filter(({ changes }) => changes > 0)),
      this.readIndexed(covered.filter(({ changes }) => changes === 0) as IndexedSegment[]),
      this.readPartialCaptures(),
    ]);
    return this.found;
  }

  private async readIndexed(indexed: IndexedSegment[]): Promise<void> {
    const { statuses, alternatives } = this.request.selection;
    const postings = new PostingsReader(this.database);
    const status = statuses.length === 1 ? new StatusCheck(this.database, statuses[0]) : undefined;
    const terms = alternatives!.map((conditions) => [
      ...conditions.flatMap(({ term }) => lookUpsOf(term)),
      ...(status?.terms ?? []),
    ]);
    let remaining = indexed.filter((segment) => overlaps(segment, this.request));
    remaining.sort((a, b) => (a.newest < b.newest ? 1 : -1));
    for (let count = FIRST_SEGMENTS; ; count = Math.min(count * 8, MOST_SEGMENTS)) {
      remaining = remaining.filter((segment) => this.couldImprove(segment));
      if (remaining.length === 0) return;
      const segments = remaining.splice(0, count);
      const candidates = await postings.candidates(segments, terms);
      await status?.narrow(segments, candidates);
      await this.readCandidates(segments, candidates);
    }
  }

  /** Usually these are less than one segment. After an upgrade they are all rows, until a processor has caught up. */
  private async readUnindexed(lastIndexed: SearchSegment | undefined): Promise<void> {
    const lowest = lastIndexed && idsOfSegment(lastIndexed.segment)[1] + 1n;
    for (let last = await this.rows.highestId(); last !== undefined;) {
      const first = last - UNINDEXED_ROWS_PER_READ;
      if (lowest !== undefined && first <= lowest) return this.read({ first: lowest, last });
      await this.read({ first, last });
      last = await this.rows.highestId(first);
      if (lowest !== undefined && last !== undefined && last < lowest) return;
    }
  }

  private async readChanged(segments: SearchSegment[]): Promise<void> {
    for (const [first, last] of segments.map(({ segment }) => idsOfSegment(segment)))
      await this.read({ first, last });
  }

  private async readPartialCaptures(): Promise<void> {
    const terms = this.request.selection.alternatives!.flat().map(({ term }) => term);
    for (const amount of new Set(
      terms.flatMap((term) => (term.field === 'amount' && term.orCaptured ? term.value : [])),
    )) {
      const ids = await capturedWith(this.database, amount);
      while (ids.length > 0) await this.read({ ids: ids.splice(-MOST_VALUES_PER_LIST) });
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
    // A payment that was captured in part can be reached in two ways.
    const byRow = new Map([...this.found, ...more].map((position) => [position.payment_id, position]));
    this.found = [...byRow.values()].sort(newestFirst).slice(0, this.request.limit);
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
