import { SEGMENT_SIZE } from '#payments';
import type { TestDatabase } from '../support/database.js';
import { until } from '../support/until.js';

/** Whether the search index has every full segment of a table that was filled from its first row on. */
export async function isIndexed(database: TestDatabase): Promise<boolean> {
  const [{ highest }] = await database.query('SELECT MAX(payment_id) AS highest FROM payments');
  return (
    (await database.count('payment_search_segments', 'newest IS NOT NULL')) >=
    Math.floor(Number(highest) / SEGMENT_SIZE)
  );
}

export async function untilIndexed(database: TestDatabase): Promise<void> {
  await until(() => isIndexed(database), { timeout: 900_000, interval: 100, what: 'the search index' });
}
