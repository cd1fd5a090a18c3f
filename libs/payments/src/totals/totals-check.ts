import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { Database } from '#platform';
import { countedRows } from './counted-rows.js';
import { DAY_SECONDS, QUARTER_HOUR_SECONDS, SPANS } from './payment-total.entity.js';
import { ADD_TO_EXISTING_TOTALS, INSERT_TOTALS } from './totals-change.js';

/** A check reads every payment, which takes as long as the table is large. */
const TIME_LIMIT_SECONDS = 24 * 3600;
const REBUILD_LOCK = `CONCAT('paybelt-totals:', LEFT(SHA2(DATABASE(), 256), 40))`;

/**
 * A SELECT of what has to be added to each total for it to agree with the rows. It is one statement, so it sees
 * both at one moment, even while payments are being stored.
 */
export const TOTALS_DIFFERENCES = `
  SELECT span, period, currency, status, payment_mode,
    SUM(payments) AS payments, SUM(amount) AS amount, SUM(refunded) AS refunded
  FROM (
    SELECT span, FLOOR(quarter_hour / (span DIV ${QUARTER_HOUR_SECONDS})) AS period, currency, status, payment_mode,
      payments, amount, refunded
    FROM (
      SELECT FLOOR(moment / ${QUARTER_HOUR_SECONDS}) AS quarter_hour, currency, status, payment_mode,
        SUM(payments) AS payments, SUM(amount) AS amount, SUM(refunded) AS refunded
      FROM (${countedRows()}) AS counted GROUP BY 1, 2, 3, 4
    ) AS quarter_hours
    CROSS JOIN (${SPANS.map((span) => `SELECT ${span} AS span`).join(' UNION ALL ')}) AS spans
    UNION ALL
    SELECT span, period, currency, status, payment_mode, -payments, -amount, -refunded FROM payment_totals AS kept
  ) AS sides
  GROUP BY 1, 2, 3, 4, 5
  HAVING SUM(sides.payments) <> 0 OR SUM(sides.amount) <> 0 OR SUM(sides.refunded) <> 0`;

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
@Injectable()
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
  async rebuild(): Promise<void> {
    await this.withoutHurry(async (manager) => {
      // Two rebuilds at once would both add the same differences.
      const [{ locked }] = await manager.query<{ locked: unknown }[]>(
        `SELECT GET_LOCK(${REBUILD_LOCK}, ${TIME_LIMIT_SECONDS}) AS locked`,
      );
      if (Number(locked) !== 1) throw new Error('Another rebuild of the totals is still running');
      await manager.query(
        `${INSERT_TOTALS} SELECT * FROM (${TOTALS_DIFFERENCES}) AS differences ${ADD_TO_EXISTING_TOTALS}`,
      );
      await manager.query(`DO RELEASE_LOCK(${REBUILD_LOCK})`);
    });
  }

  private withoutHurry<Result>(work: (manager: EntityManager) => Promise<Result>): Promise<Result> {
    return this.database.run(work, { timeout: TIME_LIMIT_SECONDS * 1000 });
  }
}
