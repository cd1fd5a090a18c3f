import type { EntityManager } from 'typeorm';
import { type Database, exclusively } from '#platform';
import { countedRows, type Interval } from './counted-rows.js';
import { DAY_SECONDS, GRIDS, periodOf, QUARTER_HOUR_SECONDS } from './payment-total.entity.js';
import { ADD_TO_EXISTING_TOTALS, INSERT_TOTALS } from './totals-change.js';

/** A check reads every payment, which takes as long as the table is large. */
const TIME_LIMIT_SECONDS = 24 * 3600;

/**
 * A SELECT of what has to be added to each total for it to agree with the rows. It is one statement, so it sees
 * both at one moment, even while payments are being stored. With an interval, it covers the periods that touch it.
 */
function differencesSql(interval?: Interval): string {
  const around = interval && { start: interval.start - DAY_SECONDS, end: interval.end + DAY_SECONDS };
  const periods = GRIDS.map((grid) => {
    if (!interval) return 'TRUE';
    const [first, last] = [periodOf(interval.start, grid), periodOf(interval.end - 1, grid)];
    return `span = ${grid.span} AND shift = ${grid.shift} AND period BETWEEN ${first} AND ${last}`;
  }).join(' OR ');
  const grids = GRIDS.map(({ span, shift }) => `SELECT ${span} AS span, ${shift} AS shift`).join(
    ' UNION ALL ',
  );
  const columns = 'currency, status, payment_mode';
  const sums = 'SUM(payments) AS payments, SUM(amount) AS amount, SUM(refunded) AS refunded';
  return `
    SELECT span, shift, period, ${columns}, ${sums} FROM (
      SELECT span, shift, FLOOR((quarter_hour * ${QUARTER_HOUR_SECONDS} - shift) / span) AS period, ${columns},
        payments, amount, refunded
      FROM (
        SELECT FLOOR(moment / ${QUARTER_HOUR_SECONDS}) AS quarter_hour, ${columns}, ${sums}
        FROM (${countedRows(around)}) AS counted GROUP BY 1, 2, 3, 4
      ) AS quarter_hours CROSS JOIN (${grids}) AS grids
      UNION ALL
      SELECT span, shift, period, ${columns}, -payments, -amount, -refunded
      FROM payment_totals_by_period AS kept WHERE ${periods}
    ) AS sides
    WHERE ${periods} GROUP BY 1, 2, 3, 4, 5, 6
    HAVING SUM(sides.payments) <> 0 OR SUM(sides.amount) <> 0 OR SUM(sides.refunded) <> 0`;
}

export const TOTALS_DIFFERENCES = differencesSql();

/** A UTC day on which some total is wrong, and by how much the rows exceed the day's totals. */
export interface TotalsDifference {
  day: string;
  currency: string | null;
  status: string;
  count: number;
  amount: string;
  refunded: string;
}

/** Compares the totals with the payments and refunds. They differ only after a change that was made in SQL. */
export class TotalsCheck {
  constructor(private readonly database: Database) {}

  async differences(): Promise<TotalsDifference[]> {
    const ofDay = (column: string): string => `SUM(IF(span = ${DAY_SECONDS} AND shift = 0, ${column}, 0))`;
    const rows = await this.withoutHurry((manager) =>
      manager.query<(TotalsDifference & { shift: unknown })[]>(`
        SELECT CAST(DATE('1970-01-01') + INTERVAL FLOOR(period * span / ${DAY_SECONDS}) DAY AS CHAR) AS day,
          currency, status, ${ofDay('payments')} AS count, ${ofDay('amount')} AS amount,
          ${ofDay('refunded')} AS refunded, MIN(shift) AS shift
        FROM (${TOTALS_DIFFERENCES}) AS differences GROUP BY 1, 2, 3 ORDER BY 1 DESC, 2, 3`),
    );
    // A wrong day also spoils the shifted days that start on the day before, which would tell nothing more.
    const unshifted = rows.filter(({ shift }) => Number(shift) === 0);
    return (unshifted.length > 0 ? unshifted : rows).map(({ shift: _, ...row }) => ({
      ...row,
      currency: row.currency || null,
      count: Number(row.count),
    }));
  }

  /** Adds each difference to its total. Other transactions also only add, so intake can go on meanwhile. */
  async rebuild(interval?: Interval): Promise<void> {
    const sql = `${INSERT_TOTALS} SELECT * FROM (${differencesSql(interval)}) AS differences ${ADD_TO_EXISTING_TOTALS}`;
    // Two rebuilds at once would both add the same differences.
    const lock = { name: 'totals', waitSeconds: TIME_LIMIT_SECONDS };
    const hasRun = await this.withoutHurry((manager) => exclusively(manager, lock, () => manager.query(sql)));
    if (!hasRun) throw new Error('Another rebuild of the totals is still running');
  }

  private withoutHurry<Result>(work: (manager: EntityManager) => Promise<Result>): Promise<Result> {
    return this.database.run(work, { timeout: TIME_LIMIT_SECONDS * 1000 });
  }
}
