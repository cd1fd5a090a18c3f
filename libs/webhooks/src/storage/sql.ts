/** The database's clock, so that replicas agree on what is due. */
export const NOW = 'UTC_TIMESTAMP(3)';

export const STATEMENT_LENGTH = 2 ** 20;

export function dateLiteral(milliseconds: number): string {
  return `'${new Date(milliseconds).toISOString().slice(0, -1)}'`;
}

/** Joins rows into VALUES lists of a bounded length. A longer row gets a list of its own. */
export function* valueLists(rows: Iterable<string>): Generator<string> {
  let list = '';
  for (const row of rows) {
    if (list && list.length + row.length > STATEMENT_LENGTH) {
      yield list;
      list = '';
    }
    list += list ? `,${row}` : row;
  }
  if (list) yield list;
}
