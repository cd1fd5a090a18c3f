import { type EntityManager, In } from 'typeorm';
import { PaybeltError } from '#platform';
import { MOST_VALUES_PER_LIST } from '../../model/payment-sql.js';
import { idsOfSegment, SearchBucket, SearchSegment } from './entities.js';
import { PACKED_ROWS, PostingsBuilder } from './postings.js';
import { ALL_BUCKETS } from './terms.js';

const MOST_ROWS_PER_READ = 4096;
const CHARACTERS_PER_WRITE = 1_000_000;

interface SegmentContent {
  /** The `DATE_TEXT` of its oldest and newest payment. */
  oldest: string;
  newest: string;
  postings: Map<number, string>;
}

/**
 * Indexes a segment, or indexes it again. It needs no transaction: until its last statement, searches read the
 * segment's rows, and one that began earlier finds every payment that can match in either form of a bucket.
 */
export async function writeSegment(manager: EntityManager, segment: string): Promise<void> {
  const known = await manager.findOneBy(SearchSegment, { segment });
  const { oldest, newest, postings } = await readSegment(manager, segment);
  await writeBuckets(manager, segment, postings);
  if (known?.newest != null) {
    const emptied = ALL_BUCKETS.filter((bucket) => !postings.has(bucket));
    for (let start = 0; start < emptied.length; start += MOST_VALUES_PER_LIST) {
      const bucket = In(emptied.slice(start, start + MOST_VALUES_PER_LIST));
      await manager.delete(SearchBucket, { segment, bucket });
    }
  }
  // A change that committed after `known` was read stays counted, and has the segment indexed once more.
  await manager.query(
    `INSERT INTO payment_search_segments (segment, oldest, newest) VALUES (?, ?, ?)
     ON DUPLICATE KEY UPDATE oldest = VALUES(oldest), newest = VALUES(newest), changes = changes - ?`,
    [segment, oldest, newest, known?.changes ?? 0],
  );
}

/** Counts a change of each of these segments, which are given as SQL. */
export function countChangesSql(segments: string[]): string {
  return `INSERT INTO payment_search_segments (segment, changes) VALUES ${segments.map((each) => `(${each}, 1)`).join()}
    ON DUPLICATE KEY UPDATE changes = changes + 1`;
}

async function readSegment(manager: EntityManager, segment: string): Promise<SegmentContent> {
  const builder = new PostingsBuilder();
  const dates: string[] = [];
  let step = BigInt(MOST_ROWS_PER_READ);
  const [first, last] = idsOfSegment(segment);
  for (let from = first; from <= last;) {
    const [piece] = await manager.query<
      { count: string; oldest: string; newest: string | null; packed: Buffer | null }[]
    >(
      `SELECT COUNT(*) AS count, ${PACKED_ROWS} AS packed, CAST(MAX(payment_date) AS CHAR) AS newest,
         IF(COUNT(payment_date) < COUNT(*), '', CAST(MIN(payment_date) AS CHAR)) AS oldest
       FROM payments FORCE INDEX (PRIMARY) WHERE payment_id BETWEEN ${from} AND ${from + step - 1n}`,
    );
    // MySQL packs up to 1 MiB, and the metadata of one row can have 27 kB.
    if (piece.packed && !builder.add(piece.packed, Number(piece.count))) {
      if (step === 1n)
        throw new PaybeltError(`Row ${from} of the payments is too large for the search index`);
      step /= 2n;
      continue;
    }
    if (piece.packed) dates.push(piece.oldest, piece.newest ?? '');
    from += step;
  }
  dates.sort();
  return { oldest: dates.at(0) ?? '', newest: dates.at(-1) ?? '', postings: builder.build() };
}

async function writeBuckets(
  manager: EntityManager,
  segment: string,
  postings: Map<number, string>,
): Promise<void> {
  let rows: string[] = [];
  let characters = 0;
  let left = postings.size;
  for (const [bucket, text] of postings) {
    // Postings hold no quotation mark and no backslash, so they need no escaping.
    rows.push(`(${bucket},${segment},'${text}')`);
    characters += text.length;
    if (--left > 0 && characters < CHARACTERS_PER_WRITE) continue;
    await manager.query(
      `REPLACE INTO payment_search_buckets (bucket, segment, postings) VALUES ${rows.join()}`,
    );
    [rows, characters] = [[], 0];
  }
}
