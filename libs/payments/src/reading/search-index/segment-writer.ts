import { type EntityManager, In } from 'typeorm';
import { SearchBucket, SearchSegment, SEGMENT_SIZE } from './entities.js';
import { INDEXED_COLUMNS, type IndexedRow, PostingsBuilder } from './postings.js';
import { idsOfSegment } from './search-index.js';
import { ALL_BUCKETS } from './terms.js';

/** A row's metadata can have 27 kB, so a segment is read in pieces. */
const ROWS_PER_READ = 2048;
const CHARACTERS_PER_WRITE = 1_000_000;

/**
 * Indexes a segment, or indexes it again. It needs no transaction: searches ignore a new segment until its last
 * statement, and while an indexed one is rewritten, both forms of a bucket name every payment that can match.
 */
export async function writeSegment(manager: EntityManager, segment: string): Promise<void> {
  const [first, last] = idsOfSegment(segment);
  const known = await manager.findOneBy(SearchSegment, { segment });
  let extent = await extentOf(manager, first, last);
  if (Number(extent.count) < SEGMENT_SIZE) {
    await waitForRunningInserts(manager);
    extent = await extentOf(manager, first, last);
  }

  const postings = await readPostings(manager, first);
  await writeBuckets(manager, segment, postings);
  await manager.delete(SearchBucket, {
    segment,
    bucket: In(ALL_BUCKETS.filter((each) => !postings.has(each))),
  });
  // An erasure that came after the count was read stays counted, and has the segment indexed once more.
  await manager.query(
    `INSERT INTO payment_search_segments (segment, oldest, newest) VALUES (?, ?, ?)
     ON DUPLICATE KEY UPDATE oldest = VALUES(oldest), newest = VALUES(newest), erasures = erasures - ?`,
    [segment, extent.oldest ?? '', extent.newest ?? '', known?.erasures ?? 0],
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

async function extentOf(
  manager: EntityManager,
  first: bigint,
  last: bigint,
): Promise<{ count: string; oldest: string | null; newest: string | null }> {
  const [extent] = await manager.query(
    `SELECT COUNT(*) AS count, CAST(MAX(payment_date) AS CHAR) AS newest,
       IF(COUNT(payment_date) < COUNT(*), '', CAST(MIN(payment_date) AS CHAR)) AS oldest
     FROM payments FORCE INDEX (PRIMARY) WHERE payment_id BETWEEN ${first} AND ${last}`,
  );
  return extent;
}

/** Rows get their numbers before they commit, so a gap in a segment may be a payment that is about to appear. */
async function waitForRunningInserts(manager: EntityManager): Promise<void> {
  // New inserts wait behind this lock, so it gives up soon. The connection is dropped if it does.
  await manager.query('SET innodb_lock_wait_timeout = 1');
  await manager.query('SELECT id FROM payment_search_barrier FOR UPDATE');
  await manager.query('SET innodb_lock_wait_timeout = DEFAULT');
}

async function readPostings(manager: EntityManager, first: bigint): Promise<Map<number, string>> {
  const builder = new PostingsBuilder();
  for (let from = first; from < first + BigInt(SEGMENT_SIZE); from += BigInt(ROWS_PER_READ)) {
    const rows = await manager.query<IndexedRow[]>(
      `SELECT payment_id - ${first} AS position, ${INDEXED_COLUMNS}
       FROM payments WHERE payment_id BETWEEN ${from} AND ${from + BigInt(ROWS_PER_READ - 1)}`,
    );
    for (const row of rows) builder.add(row);
  }
  return builder.build();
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
    // Postings hold only letters, digits and separators, none of which needs escaping.
    rows.push(`(${bucket},${segment},'${text}')`);
    characters += text.length;
    if (--left > 0 && characters < CHARACTERS_PER_WRITE) continue;
    await manager.query(
      `REPLACE INTO payment_search_buckets (bucket, segment, postings) VALUES ${rows.join()}`,
    );
    [rows, characters] = [[], 0];
  }
}
