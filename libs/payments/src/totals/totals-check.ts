import type { EntityManager } from 'typeorm';
import type { Database } from '#platform';
import { exclusively } from '../reading/background-task.js';
import { countedRows, type Interval } from './counted-rows.js';
import { DAY_SECONDS, QUARTER_HOUR_SECONDS, SPANS } from './payment-total.entity.js';
import { ADD_TO_EXISTING_TOTALS, INSERT_TOTALS } from './totals-change.js';

/** A check reads every payment, which takes as long as the table is large. */
const TIME_LIMIT_SECONDS = 24 * 3600;

/**
 * A SELECT of what has to be added to each total for it to agree with the rows. It is one statement, so it sees
 * both at one moment, even while payments are being stored. An interval has to consist of whole UTC days.
 */
function differencesSql(days?: Interval): string {
  const periods = SPANS.map((span) =>
    days ? `span = ${span} AND period >= ${days.start / span} AND period < ${days.end / span}` : 'TRUE',
  );
  return `
  SELECT span, period, currency, status, payment_mode,
    SUM(payments) AS payments, SUM(amount) AS amount, SUM(refunded) AS refunded
  FROM (
    SELECT span, FLOOR(quarter_hour / (span DIV ${QUARTER_HOUR_SECONDS})) AS period, currency, status, payment_mode,
      payments, amount, refunded
    FROM (
      SELECT FLOOR(moment / ${QUARTER_HOUR_SECONDS}) AS quarter_hour, currency, status, payment_mode,
        SUM(payments) AS payments, SUM(amount) AS amount, SUM(refunded) AS refunded
      FROM (${countedRows(days)}) AS counted GROUP BY 1, 2, 3, 4
    ) AS quarter_hours
    CROSS JOIN (${SPANS.map((span) => `SELECT ${span} AS span`).join(' UNION ALL ')}) AS spans
    UNION ALL
    SELECT span, period, currency, status, payment_mode, -payments, -amount, -refunded
    FROM payment_totals_by_period AS kept WHERE ${periods.join(' OR ')}
  ) AS sides
  GROUP BY 1, 2, 3, 4, 5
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
    const ofDay = (column: string): string => `SUM(IF(span = ${DAY_SECONDS}, ${column}, 0))`;
    const rows = await this.withoutHurry((manager) =>
      manager.query<TotalsDifference[]>(`
        SELECT CAST(DATE('1970-01-01') + INTERVAL FLOOR(period / (${DAY_SECONDS} DIV span)) DAY AS CHAR) AS day,
          currency, status, ${ofDay('payments')} AS count, ${ofDay('amount')} AS amount, ${ofDay('refunded')} AS refunded
        FROM (${TOTALS_DIFFERENCES}) AS differences GROUP BY 1, 2, 3 ORDER BY 1 DESC, 2, 3`),
    );
    return rows.map((row) => ({ ...row, currency: row.currency || null, count: Number(row.count) }));
  }

  /** Adds each difference to its total. Other transactions also only add, so intake can go on meanwhile. */
  async rebuild(days?: Interval): Promise<void> {
    const sql = `${INSERT_TOTALS} SELECT * FROM (${differencesSql(days)}) AS differences ${ADD_TO_EXISTING_TOTALS}`;
    // Two rebuilds at once would both add the same differences.
    const lock = { name: 'totals', waitSeconds: TIME_LIMIT_SECONDS };
    const hasRun = await this.withoutHurry((manager) => exclusively(manager, lock, () => manager.query(sql)));
    if (!hasRun) throw new Error('Another rebuild of the totals is still running');
  }

  private withoutHurry<Result>(work: (manager: EntityManager) => Promise<Result>): Promise<Result> {
    return this.database.run(work, { timeout: TIME_LIMIT_SECONDS * 1000 });
  }
}
