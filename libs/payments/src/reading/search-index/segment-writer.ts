import { type EntityManager, In } from 'typeorm';
import { PaybeltError } from '#platform';
import { MOST_VALUES_PER_LIST } from '../../model/payment-sql.js';
import { SearchBucket, SearchSegment, SEGMENT_SIZE } from './entities.js';
import { PACKED_ROWS, PostingsBuilder } from './postings.js';
import { idsOfSegment } from './search-index.js';
import { ALL_BUCKETS } from './terms.js';

const MOST_ROWS_PER_READ = 4096;
const CHARACTERS_PER_WRITE = 1_000_000;

interface SegmentContent {
  count: number;
  /** The `DATE_TEXT` of its oldest and newest payment. */
  oldest: string;
  newest: string;
  postings: Map<number, string>;
}

/**
 * Indexes a segment, or indexes it again. It needs no transaction: searches ignore a new segment until its last
 * statement, and while an indexed one is rewritten, both forms of a bucket name every payment that can match.
 */
export async function writeSegment(manager: EntityManager, segment: string): Promise<void> {
  const erasures = (await manager.findOneBy(SearchSegment, { segment }))?.erasures ?? 0;
  const { oldest, newest, postings } = await readWholeSegment(manager, segment);
  await writeBuckets(manager, segment, postings);
  if (erasures > 0) {
    const emptied = ALL_BUCKETS.filter((bucket) => !postings.has(bucket));
    for (let start = 0; start < emptied.length; start += MOST_VALUES_PER_LIST) {
      const bucket = In(emptied.slice(start, start + MOST_VALUES_PER_LIST));
      await manager.delete(SearchBucket, { segment, bucket });
    }
  }
  // An erasure that came after the count was read stays counted, and has the segment indexed once more.
  await manager.query(
    `INSERT INTO payment_search_segments (segment, oldest, newest) VALUES (?, ?, ?)
     ON DUPLICATE KEY UPDATE oldest = VALUES(oldest), newest = VALUES(newest), erasures = erasures - ?`,
    [segment, oldest, newest, erasures],
  );
}

/** Call it in the transaction that erases a payer, whose words the index then drops too. */
export async function markForReindex(manager: EntityManager, paymentId: string): Promise<void> {
  await manager.query(
    `INSERT INTO payment_search_segments (segment, erasures) VALUES (?, 1)
     ON DUPLICATE KEY UPDATE erasures = erasures + 1`,
    [segmentOf(paymentId)],
  );
}

export function segmentOf(paymentId: string): string {
  return String(BigInt(paymentId) >> BigInt(Math.log2(SEGMENT_SIZE)));
}

/** Rows get their numbers before they commit, so a gap in a segment may be a payment that is about to appear. */
async function readWholeSegment(manager: EntityManager, segment: string): Promise<SegmentContent> {
  const content = await readSegment(manager, segment);
  if (content.count === SEGMENT_SIZE) return content;
  await waitForRunningInserts(manager);
  const [{ count }] = await manager.query<{ count: string }[]>(
    `SELECT COUNT(*) AS count FROM ${rowsBetween(...idsOfSegment(segment))}`,
  );
  return Number(count) === content.count ? content : readSegment(manager, segment);
}

async function waitForRunningInserts(manager: EntityManager): Promise<void> {
  // New inserts wait behind this lock, so it gives up soon. The connection is dropped if it does.
  await manager.query('SET innodb_lock_wait_timeout = 1');
  await manager.query('SELECT id FROM payment_search_barrier FOR UPDATE');
  await manager.query('SET innodb_lock_wait_timeout = DEFAULT');
}

async function readSegment(manager: EntityManager, segment: string): Promise<SegmentContent> {
  const builder = new PostingsBuilder();
  const dates: string[] = [];
  let count = 0;
  let step = BigInt(MOST_ROWS_PER_READ);
  const [first, last] = idsOfSegment(segment);
  for (let from = first; from <= last;) {
    const [piece] = await manager.query<
      { count: string; oldest: string; newest: string | null; packed: Buffer | null }[]
    >(
      `SELECT COUNT(*) AS count, ${PACKED_ROWS} AS packed, CAST(MAX(payment_date) AS CHAR) AS newest,
         IF(COUNT(payment_date) < COUNT(*), '', CAST(MIN(payment_date) AS CHAR)) AS oldest
       FROM ${rowsBetween(from, from + step - 1n)}`,
    );
    // MySQL packs up to 1 MiB, and the metadata of one row can have 27 kB.
    if (piece.packed && !builder.add(piece.packed, Number(piece.count))) {
      if (step === 1n)
        throw new PaybeltError(`Row ${from} of the payments is too large for the search index`);
      step /= 2n;
      continue;
    }
    if (piece.packed) dates.push(piece.oldest, piece.newest ?? '');
    count += Number(piece.count);
    from += step;
  }
  dates.sort();
  return { count, oldest: dates.at(0) ?? '', newest: dates.at(-1) ?? '', postings: builder.build() };
}

function rowsBetween(first: bigint, last: bigint): string {
  return `payments FORCE INDEX (PRIMARY) WHERE payment_id BETWEEN ${first} AND ${last}`;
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
