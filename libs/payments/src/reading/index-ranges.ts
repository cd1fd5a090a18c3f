import { escape } from 'mysql2';
import type { Database } from '#platform';
import { STORED_STATUSES } from '#topology';

const MOST_MODES = 30;

/**
 * The ranges of an index that together hold just the matching payments, each sorted by date. The indexes are
 * (status), (mode, status) and (reference, mode, status), each followed by the date, and a column that the filter
 * leaves open gives a range for each of its values. So two common values that never meet cost no scan.
 */
export async function indexRanges(
  database: Database,
  { reference, mode, status }: { reference?: string; mode?: string; status?: string },
): Promise<string[]> {
  const byStatus = (indexes: string, ...equalities: string[]): string[] =>
    (status ? [status] : STORED_STATUSES).map(
      (each) => `FORCE INDEX (${indexes}) WHERE ${[...equalities, `status = ${escape(each)}`].join(' AND ')}`,
    );
  if (!reference) return mode ? byStatus('by_mode', hasMode(mode)) : byStatus('by_status');

  const hasReference = `payment_ref_no = ${escape(reference)}`;
  const modes = mode ? [mode] : await modesOf(database, hasReference);
  // Too many to merge. MySQL chooses: sort a rare reference's rows, or meet a common one's among the newest.
  if (modes.length > MOST_MODES) return byStatus('by_reference, by_status', hasReference);
  return modes.flatMap((each) => byStatus('by_reference', hasReference, hasMode(each)));
}

function hasMode(mode: string | null): string {
  return mode === null ? 'payment_mode IS NULL' : `payment_mode = ${escape(mode)}`;
}

/** Jumps through the index from one mode to the next. For DISTINCT, MariaDB would read all that lies between. */
function modesOf(database: Database, hasReference: string): Promise<(string | null)[]> {
  return database.run(async (manager) => {
    const modes: (string | null)[] = [];
    for (let later = 'TRUE'; modes.length <= MOST_MODES;) {
      const [next] = await manager.query<{ mode: string | null }[]>(
        `SELECT payment_mode AS mode FROM payments FORCE INDEX (by_reference)
         WHERE ${hasReference} AND ${later} ORDER BY payment_mode LIMIT 1`,
      );
      if (!next) break;
      modes.push(next.mode);
      later = next.mode === null ? 'payment_mode IS NOT NULL' : `payment_mode > ${escape(next.mode)}`;
    }
    return modes;
  });
}
