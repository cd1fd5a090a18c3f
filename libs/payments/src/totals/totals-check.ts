import type { EntityManager } from 'typeorm';
import { type Database, exclusively } from '#platform';
import { addToSumsSql, DAY_SECONDS, QUARTER_HOUR_SECONDS, SPANS_SQL, type SumsTable } from './sums-table.js';
import { PAYMENT_TOTALS } from './totals-change.js';

/** A check reads every payment, which takes as long as the table is large. */
const TIME_LIMIT_SECONDS = 24 * 3600;

/**
 * A SELECT of what has to be added to each sum for it to agree with the rows. It is one statement, so it sees
 * both at one moment, even while payments are being stored.
 */
export function differencesSql(table: SumsTable): string {
  const groups = table.groups.join();
  const sums = table.sums.map((column) => `SUM(${column}) AS ${column}`).join();
  return `
    SELECT span, period, ${groups}, ${sums} FROM (
      SELECT span, FLOOR(quarter_hour * ${QUARTER_HOUR_SECONDS} / span) AS period, ${groups}, ${table.sums.join()}
      FROM (
        SELECT FLOOR(moment / ${QUARTER_HOUR_SECONDS}) AS quarter_hour, ${groups}, ${sums}
        FROM (${table.rows()}) AS counted GROUP BY quarter_hour, ${groups}
      ) AS quarter_hours CROSS JOIN ${SPANS_SQL}
      UNION ALL
      SELECT span, period, ${groups}, ${table.sums.map((column) => `-${column}`).join()} FROM ${table.name} AS kept
    ) AS sides
    GROUP BY span, period, ${groups} HAVING ${table.sums.map((column) => `SUM(sides.${column}) <> 0`).join(' OR ')}`;
}

export const TOTALS_DIFFERENCES = differencesSql(PAYMENT_TOTALS);

/** A UTC day on which some sum is wrong: `day`, the table's first two groups, and the rows' excess in `count` and amounts. */
export type SumsDifference = Record<string, string | number | null>;

/** Compares a table of sums with its rows. They differ only after a change that was made in SQL. */
export class TotalsCheck {
  constructor(
    private readonly database: Database,
    private readonly table: SumsTable = PAYMENT_TOTALS,
  ) {}

  async differences(): Promise<SumsDifference[]> {
    const sums = this.table.sums.map(
      (column, index) => `SUM(IF(span = ${DAY_SECONDS}, ${column}, 0)) AS ${index === 0 ? 'count' : column}`,
    );
    const rows = await this.withoutHurry((manager) =>
      manager.query<SumsDifference[]>(`
        SELECT CAST(DATE('1970-01-01') + INTERVAL FLOOR(period * span / ${DAY_SECONDS}) DAY AS CHAR) AS day,
          ${this.table.groups.slice(0, 2).join()}, ${sums.join()}
        FROM (${differencesSql(this.table)}) AS differences GROUP BY 1, 2, 3 ORDER BY 1 DESC, 2, 3`),
    );
    return rows.map((row) => ({ ...row, currency: row.currency || null, count: Number(row.count) }));
  }

  /** Adds each difference to its sum. Other transactions also only add, so intake can go on meanwhile. */
  async rebuild(): Promise<void> {
    const sql = addToSumsSql(this.table, `SELECT * FROM (${differencesSql(this.table)}) AS differences`);
    // Two rebuilds at once would both add the same differences.
    const lock = { name: 'totals', waitSeconds: TIME_LIMIT_SECONDS };
    const hasRun = await this.withoutHurry((manager) => exclusively(manager, lock, () => manager.query(sql)));
    if (!hasRun) throw new Error('Another rebuild of the totals is still running');
  }

  private withoutHurry<Result>(work: (manager: EntityManager) => Promise<Result>): Promise<Result> {
    return this.database.run(work, { timeout: TIME_LIMIT_SECONDS * 1000 });
  }
}
