import type { Database } from '#platform';

export const STATEMENT_LENGTH = 2 ** 20;

/**
 * The end of an INSERT that skips the rows whose unique key is taken. A clash of row numbers sets a NULL, and so
 * fails. The usual `seq = seq` lets MariaDB reuse numbers that another statement holds, and drop new rows.
 */
export function skipRepeats(uniqueKey: string[]): string {
  const isRepeat = uniqueKey.map((column) => `${column} = VALUES(${column})`).join(' AND ');
  return `ON DUPLICATE KEY UPDATE ${uniqueKey[0]} = IF(${isRepeat}, ${uniqueKey[0]}, NULL)`;
}

/**
 * Inserts the rows whose unique key is new, in statements of a bounded length. They are numbered in the order
 * given, unless that deadlocks with a replica that has some of them in another order.
 */
export async function insertNew(
  database: Database,
  into: string,
  uniqueKey: string[],
  rows: Iterable<string>,
): Promise<void> {
  for (const group of statementSized(rows)) {
    let tries = 0;
    await database.run((manager) => {
      if (tries++ > 0) group.sort();
      return manager.query(`INSERT INTO ${into} VALUES ${group.join()} ${skipRepeats(uniqueKey)}`);
    });
  }
}

/** A row that is longer than a statement should be gets one of its own. */
function* statementSized(rows: Iterable<string>): Generator<string[]> {
  let [group, length] = [[] as string[], 0];
  for (const row of rows) {
    if (length > 0 && length + row.length > STATEMENT_LENGTH) {
      yield group;
      [group, length] = [[], 0];
    }
    group.push(row);
    length += row.length;
  }
  if (length > 0) yield group;
}
