import type { Database } from '#platform';
import { STORED_STATUSES, type StoredStatus } from '#topology';
import { countByStatus } from '../../totals/count-by-status.js';
import { idsOfSegment, SEGMENT_SIZE } from './entities.js';
import { RowSet } from './row-set.js';
import type { IndexedSegment } from './postings-reader.js';
import { lookUpValue, type TermLookup } from './terms.js';

/** Fewer candidates than this are checked against their rows sooner than they can be narrowed. */
const FEW_CANDIDATES = 500;
/** Checking a row costs about as much as reading this many entries of an index. */
const ENTRIES_PER_ROW = 10;
/** MySQL packs up to 1 MiB into one value, which is several times as many ids. */
const IDS_PER_READ = 20_000;

/** The payments to read from the index `by_status`: those with the wanted status, or those without it. */
interface Listing {
  statuses: StoredStatus[];
  areWanted: boolean;
  perSegment: number;
}

/** A status changes, so the search index cannot hold it. This narrows that index's candidates to one status. */
export class StatusCheck {
  /** Most statuses tell whether a payment has a provider, which never changes. */
  readonly terms: TermLookup[];
  private listing?: Listing;

  constructor(
    private readonly database: Database,
    private readonly status: StoredStatus,
  ) {
    const hasProvider = hasProviderIn(status);
    this.terms = hasProvider === undefined ? [] : [lookUpValue('has_provider', hasProvider ? '1' : '0')];
  }

  /** Takes rows without the status out of each segment's candidates. It may leave some. */
  async narrow(segments: IndexedSegment[], candidates: RowSet[]): Promise<void> {
    if (!hasMoreThan(candidates, FEW_CANDIDATES)) return;
    const listing = (this.listing ??= await this.shorterListing());
    if (!hasMoreThan(candidates, (listing.perSegment * segments.length) / ENTRIES_PER_ROW)) return;

    const step = Math.min(Math.ceil(IDS_PER_READ / listing.perSegment), segments.length);
    const reads: Promise<void>[] = [];
    for (let at = 0; at < segments.length; at += step) {
      reads.push(this.narrowBy(listing, segments.slice(at, at + step), candidates.slice(at, at + step)));
    }
    await Promise.all(reads);
  }

  private async shorterListing(): Promise<Listing> {
    const counts = await this.database.run((manager) => countByStatus(manager, STORED_STATUSES));
    const countOf = (statuses: readonly StoredStatus[]): number =>
      statuses.reduce((sum, status) => sum + counts.get(status)!, 0);
    const hasProvider = hasProviderIn(this.status);
    const others = STORED_STATUSES.filter(
      (status) =>
        status !== this.status && (hasProvider === undefined || hasProviderIn(status) !== !hasProvider),
    );
    const areWanted = countOf([this.status]) <= countOf(others);
    const statuses = areWanted ? [this.status] : others;
    const share = (countOf(statuses) + 1) / (countOf(STORED_STATUSES) + 1);
    return { statuses, areWanted, perSegment: share * SEGMENT_SIZE };
  }

  private async narrowBy(
    { statuses, areWanted }: Listing,
    segments: IndexedSegment[],
    candidates: RowSet[],
  ): Promise<void> {
    const firstIds = segments.map(({ segment }) => idsOfSegment(segment)[0]);
    const lowest = firstIds.reduce((a, b) => (a < b ? a : b));
    const highest = firstIds.reduce((a, b) => (a > b ? a : b)) + BigInt(SEGMENT_SIZE - 1);
    const [{ count, ids }] = await this.database.query<{ count: string; ids: string | null }[]>(
      `SELECT COUNT(*) AS count, GROUP_CONCAT(payment_id - ${lowest}, ',' SEPARATOR '') AS ids
       FROM payments FORCE INDEX (by_status)
       WHERE status IN (?) AND ${datesOf(segments)} AND payment_id BETWEEN ${lowest} AND ${highest}`,
      [statuses],
    );
    const listed = JSON.parse(`[${ids?.slice(0, ids.lastIndexOf(',')) ?? ''}]`) as number[];
    // MySQL has cut the list short, or the ids are too far apart to be told apart as numbers.
    if (listed.length < Number(count) || highest - lowest > Number.MAX_SAFE_INTEGER) return;
    const rows = firstIds.map(() => new RowSet());
    const rowsByPlace = new Map(
      firstIds.map((id, index) => [Number(id - lowest) / SEGMENT_SIZE, rows[index]]),
    );
    for (const id of listed) rowsByPlace.get(Math.floor(id / SEGMENT_SIZE))?.add(id % SEGMENT_SIZE);
    for (const [index, each] of candidates.entries()) {
      if (areWanted) each.keepOnly(rows[index]);
      else each.removeAll(rows[index]);
    }
  }
}

function hasMoreThan(sets: RowSet[], least: number): boolean {
  let count = 0;
  return sets.some(({ size }) => (count += size) > least);
}

/** Undefined if payments with and without a provider can have the status. */
function hasProviderIn(status: StoredStatus): boolean | undefined {
  return status === 'canceled' || status === 'rejected' ? undefined : status !== 'recorded';
}

function datesOf(segments: IndexedSegment[]): string {
  const dates = segments.flatMap(({ oldest, newest }) => [oldest, newest]).sort();
  const known = dates.filter((date) => date !== '');
  if (known.length === 0) return 'payment_date IS NULL';
  const untilNewest = `payment_date <= '${known.at(-1)}'`;
  // A segment that has a payment without a date does not tell how old the others are.
  return dates[0] === ''
    ? `(${untilNewest} OR payment_date IS NULL)`
    : `payment_date >= '${dates[0]}' AND ${untilNewest}`;
}
