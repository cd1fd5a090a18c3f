import { invalidCursor, type PageQuery } from '#platform';

/** The row number below which a page of newest-first rows begins. */
export function seqBelow({ cursor }: PageQuery): string {
  if (cursor !== undefined && !/^\d{1,16}$/.test(cursor)) throw invalidCursor();
  return cursor ?? String(Number.MAX_SAFE_INTEGER);
}
