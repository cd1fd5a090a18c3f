import type { ComponentChildren, JSX, RefObject } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { usePages } from '../api/queries.js';
import { useAddress } from './address.js';
import { useMay } from './caller.js';
import { Empty, Loaded } from './loaded.js';
import { type ShownRow, steadyRows } from './steady-rows.js';

const MOST_PAGES = 40;

export type Column<Row> = [
  title: string,
  cell: (row: Row) => ComponentChildren,
  kind?: 'number' | 'time' | 'mono' | 'wide' | 'buttons',
];

interface Shape<Row> {
  columns: Column<Row>[];
  rowKey: (row: Row) => string;
  empty: [title: string, hint?: string];
}

/** No row moves under the pointer. Where the columns do not fit, each row becomes a list of labelled values. */
export function Table<Row>({ rows, rowKey, empty, ...shape }: Shape<Row> & { rows: Row[] }): JSX.Element {
  const mayChange = useMay('admin');
  const columns = shape.columns.filter(([, , kind]) => mayChange || kind !== 'buttons');
  const [isPointedAt, setPointedAt] = useState(false);
  const current = rows.map((row) => ({ key: rowKey(row), row, isGone: false }));
  const shown = useRef<ShownRow<Row>[]>([]);
  shown.current = isPointedAt ? steadyRows(shown.current, current) : current;
  const isHeld = shown.current.map(({ key }) => key).join() !== current.map(({ key }) => key).join();
  const box = useRef<HTMLDivElement>(null);
  const isStacked = useOverflow(box);

  return (
    <div ref={box} class="table" onPointerLeave={() => setPointedAt(false)}>
      {shown.current.length === 0 ? (
        <Empty title={empty[0]} hint={empty[1]} />
      ) : (
        <table class={isStacked ? 'stacked' : undefined} onPointerMove={() => setPointedAt(true)}>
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
            {shown.current.map(({ key, row, isGone }) => (
              <tr key={key} inert={isGone}>
                {columns.map(([title, cell, kind]) => (
                  <td key={title} data-label={title} class={kind}>
                    <div>{cell(row) ?? '—'}</div>
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {isHeld && (
        <p class="held" role="status">
          <span>The list has changed. It holds still until the pointer leaves it.</span>
        </p>
      )}
    </div>
  );
}

/** Whether the content, in its ordinary layout, was found to be wider than the box is now. */
function useOverflow(box: RefObject<HTMLElement>): boolean {
  const [width, setWidth] = useState(0);
  const [needed, setNeeded] = useState(0);
  const overflows = width < needed;
  useLayoutEffect(() => {
    const resizes = new ResizeObserver(() => setWidth(box.current!.clientWidth));
    resizes.observe(box.current!);
    return () => resizes.disconnect();
  }, []);
  useLayoutEffect(() => {
    const { clientWidth, scrollWidth } = box.current!;
    setWidth(clientWidth);
    if (!overflows && scrollWidth > clientWidth) setNeeded(scrollWidth);
  });
  return overflows;
}

interface PagedProps<Row> extends Shape<Row> {
  url: string;
  /** The parameter of the address that counts the loaded pages, where a page has several lists. */
  param?: string;
}

export function PagedTable<Row>({ url, param = 'pages', ...shape }: PagedProps<Row>): JSX.Element {
  const [params, update] = useAddress();
  const wanted = Math.min(Math.max(1, Number(params[param]) || 1), MOST_PAGES);
  const pages = usePages<Row>(url, wanted);
  const showMore = (): unknown => pages.isLoadingMore || update({ [param]: String(wanted + 1) }, true);
  return (
    <Loaded key={url} query={pages}>
      {(rows) => (
        <>
          <Table rows={rows} {...shape} />
          {pages.hasMore && (
            <footer class="actions">
              {wanted < MOST_PAGES || pages.isLoadingMore ? (
                <button aria-busy={pages.isLoadingMore} onClick={showMore}>
                  Show more
                </button>
              ) : (
                <p class="muted">There are more rows than a page can show. Narrow the list to see them.</p>
              )}
            </footer>
          )}
        </>
      )}
    </Loaded>
  );
}
