export interface PageQuery {
  limit?: number;
  cursor?: string;
}

export interface Page<Item> {
  data: Item[];
  next_cursor: string | null;
}

export const DEFAULT_PAGE_SIZE = 50;
export const MAX_PAGE_SIZE = 200;

/** `read` is asked for one row more than the page holds, which tells whether another page follows. */
export async function readPage<Row extends { seq: string }, Item>(
  { limit = DEFAULT_PAGE_SIZE }: PageQuery,
  read: (limit: number) => Promise<Row[]>,
  show: (row: Row) => Item,
  cursorOf = (row: Row): string => row.seq,
): Promise<Page<Item>> {
  const rows = await read(limit + 1);
  return {
    data: rows.slice(0, limit).map((row) => show(row)),
    next_cursor: rows.length > limit ? cursorOf(rows[limit - 1]) : null,
  };
}

export function below({ cursor }: PageQuery, column = 'seq'): string {
  return cursor === undefined ? 'TRUE' : `${column} < ${BigInt(cursor.split('-')[0])}`;
}
