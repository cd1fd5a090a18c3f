import type { Database } from '#platform';

/** The database's clock, so that replicas agree on what is due. */
export const NOW = 'UTC_TIMESTAMP(3)';

export const STATEMENT_LENGTH = 2 ** 20;

/** mysql2's `escape` also escapes each double quote, which MySQL does not need and JSON is full of. */
export function jsonLiteral(json: string): string {
  return `'${json.replace(/['\\]/g, '\\$&')}'`;
}

export function dateLiteral(milliseconds: number): string {
  return `'${new Date(milliseconds).toISOString().slice(0, -1)}'`;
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
  // Only a clash on this key is a repeat: one on the row's number sets a NULL, and so fails. The usual
  // `seq = seq` makes MariaDB go on with numbers that another statement holds, and drop new rows as repeats.
  const isRepeat = uniqueKey.map((column) => `${column} = VALUES(${column})`).join(' AND ');
  const keepRepeat = `${uniqueKey[0]} = IF(${isRepeat}, ${uniqueKey[0]}, NULL)`;
  for (const group of statementSized(rows)) {
    let tries = 0;
    await database.run((manager) => {
      if (tries++ > 0) group.sort();
      return manager.query(
        `INSERT INTO ${into} VALUES ${group.join()} ON DUPLICATE KEY UPDATE ${keepRepeat}`,
      );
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
