const STEP_BYTES = 32 * 2 ** 20;

/** The first rows whose bodies one statement can work through quickly. There is always at least one. */
export function firstRowsWithin<Row extends { bytes: number }>(rows: Row[], maxBytes = STEP_BYTES): Row[] {
  let total = 0;
  return rows.filter(({ bytes }, place) => (total += bytes) <= maxBytes || place === 0);
}
