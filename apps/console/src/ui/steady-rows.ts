export interface ShownRow<Row> {
  key: string;
  row: Row;
  /** It has left the list, and only keeps its place. */
  isGone: boolean;
}

/**
 * The rows to show while the pointer is over a list: each that is shown keeps its place and gets its new values,
 * and only rows that belong below all of them are added.
 */
export function steadyRows<Row>(shown: ShownRow<Row>[], current: ShownRow<Row>[]): ShownRow<Row>[] {
  const currentByKey = new Map(current.map((row) => [row.key, row]));
  const shownKeys = new Set(shown.map(({ key }) => key));
  const lastShown = current.findLastIndex(({ key }) => shownKeys.has(key));
  return [
    ...shown.map((row) => currentByKey.get(row.key) ?? { ...row, isGone: true }),
    ...current.slice(lastShown + 1),
  ];
}
