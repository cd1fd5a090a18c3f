import type { ComponentChildren, JSX } from 'preact';
import { usePages } from '../api/queries.js';
import { Empty, Loaded } from './loaded.js';

export type Column<Row> = [
  title: string,
  cell: (row: Row) => ComponentChildren,
  kind?: 'number' | 'time' | 'mono' | 'buttons',
];

interface Shape<Row> {
  columns: Column<Row>[];
  rowKey: (row: Row) => string;
  empty: [title: string, hint?: string];
}

/** On a narrow screen each row becomes a list of labelled values. */
export function Table<Row>({ rows, columns, rowKey, empty }: Shape<Row> & { rows: Row[] }): JSX.Element {
  if (rows.length === 0) return <Empty title={empty[0]} hint={empty[1]} />;
  return (
    <table>
      <thead>
        <tr>
          {columns.map(([title, , kind]) => (
            <th key={title} scope="col" class={kind}>
              <span class={kind === 'buttons' ? 'unseen' : undefined}>{title}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={rowKey(row)}>
            {columns.map(([title, cell, kind]) => (
              <td key={title} data-label={title} class={kind}>
                <div>{cell(row) ?? '—'}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function PagedTable<Row>({ url, ...shape }: Shape<Row> & { url: string }): JSX.Element {
  const pages = usePages<Row>(url);
  return (
    <Loaded key={url} query={pages}>
      {(rows) => (
        <>
          <Table rows={rows} {...shape} />
          {rows.length > 0 && (
            <footer class="actions">
              <button onClick={() => pages.refetch()}>Refresh</button>
              {pages.hasNextPage && (
                <button aria-busy={pages.isFetchingNextPage} onClick={() => pages.fetchNextPage()}>
                  Show more
                </button>
              )}
            </footer>
          )}
        </>
      )}
    </Loaded>
  );
}
