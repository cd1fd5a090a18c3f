import type { ObjectLiteral, SelectQueryBuilder } from 'typeorm';
import { sqlValue } from '../database/sql-value.js';
import { invalidCursor, type Page, type PageQuery, readPage } from './paging.js';

/**
 * One page of a query's entities, in the order of `keys`, which together tell any two rows apart. The cursor holds
 * the keys of the page's last row, so a page deep in the list costs no more than the first. A key is a whole
 * number, a time, or a text of letters, digits and underscores.
 */
export function readKeysetPage<Row extends ObjectLiteral>(
  query: SelectQueryBuilder<Row>,
  page: PageQuery,
  keys: (keyof Row & string)[],
  direction: 'ASC' | 'DESC' = 'DESC',
): Promise<Page<Row>> {
  const columns = keys.map((key) => `${query.alias}.${key}`);
  for (const column of columns) query.addOrderBy(column, direction);
  if (page.cursor !== undefined) {
    const texts = page.cursor.split('.');
    if (texts.length !== keys.length) throw invalidCursor();
    const { metadata } = query.expressionMap.mainAlias!;
    const values = keys.map((key, index) =>
      literalOf(texts[index], String(metadata.findColumnWithPropertyName(key)!.type)),
    );
    query.andWhere(followsSql(columns, values, direction));
  }
  return readPage(page, {
    read: (take) => query.limit(take).getMany(),
    cursorOf: (row) => keys.map((key) => (row[key] as object).valueOf()).join('.'),
  });
}

/** SQL for the rows that come after these literals. MySQL reads no index range for `(a, b) < (1, 2)`. */
export function followsSql(columns: string[], values: string[], direction: 'ASC' | 'DESC' = 'DESC'): string {
  const [column, value] = [columns[0], values[0]];
  const beyond = `${column} ${direction === 'ASC' ? '>' : '<'} ${value}`;
  if (columns.length === 1) return beyond;
  return `(${beyond} OR ${column} = ${value} AND ${followsSql(columns.slice(1), values.slice(1), direction)})`;
}

function literalOf(text: string, columnType: string): string {
  if (columnType === 'datetime' && /^-?\d{1,14}$/.test(text)) return sqlValue(new Date(Number(text)));
  if (columnType.endsWith('int') && /^-?\d{1,19}$/.test(text)) return text;
  if (columnType.endsWith('char') && /^\w+$/.test(text)) return sqlValue(text);
  throw invalidCursor();
}
