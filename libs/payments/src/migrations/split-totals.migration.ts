import type { MigrationInterface, QueryRunner } from 'typeorm';
import { alterOnline, hasRows, reportProgress, TABLE_OPTIONS } from '#platform';

const SECONDS_BEFORE_1970 = 62_167_219_200;
const ROWS_PER_STEP = 100_000;

/**
 * Totals by UTC day cannot be split into shorter periods or modes, so they are counted again from the payments.
 * Processors of release 0.1 go on storing meanwhile, and the old table shows which days they have changed.
 */
export class SplitTotals1800000000300 implements MigrationInterface {
  readonly name = 'SplitTotals1800000000300';

  async up(runner: QueryRunner): Promise<void> {
    if (!(await hasRows(runner, `SHOW COLUMNS FROM payment_totals LIKE 'changed_at'`))) {
      await alterOnline(
        runner,
        `ALTER TABLE payment_totals
         ADD changed_at DATETIME(6) NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6),
         ADD INDEX by_change (changed_at)`,
      );
    }
    await runner.query('UPDATE payment_totals SET changed_at = NULL');
    await runner.query('DROP TABLE IF EXISTS payment_totals_by_period');
    await runner.query(`CREATE TABLE payment_totals_by_period (
      span INT NOT NULL,
      shift INT NOT NULL,
      period INT NOT NULL,
      currency CHAR(3) CHARACTER SET ascii NOT NULL,
      status VARCHAR(20) CHARACTER SET ascii NOT NULL,
      payment_mode VARCHAR(255) NOT NULL,
      payments BIGINT NOT NULL,
      amount DECIMAL(38, 4) NOT NULL,
      refunded DECIMAL(38, 4) NOT NULL,
      PRIMARY KEY (span, shift, period, currency, status, payment_mode)
    ) ${TABLE_OPTIONS}`);
    await countQuarterHours(runner);
    await sumUp(runner, { span: 3600, shift: 0, from: 900 });
    for (const hours of [0, 4, 8, 12, 16, 20])
      await sumUp(runner, { span: 86_400, shift: hours * 3600, from: 3600 });
  }

  down(): Promise<void> {
    return Promise.reject(new Error('The totals cannot go back: restore a backup instead'));
  }
}

async function countQuarterHours(runner: QueryRunner): Promise<void> {
  let from: string | undefined = '-9223372036854775808';
  for (let counted = 0; from !== undefined; counted += ROWS_PER_STEP) {
    reportProgress(runner, `Counting the totals: ${counted.toLocaleString('en-US')} payments`);
    const [next] = (await runner.query(
      `SELECT CAST(payment_id AS CHAR) AS bound FROM payments
       WHERE payment_id >= ${from} ORDER BY payment_id LIMIT 1 OFFSET ${ROWS_PER_STEP}`,
    )) as ({ bound: string } | undefined)[];
    await runner.query(`INSERT INTO payment_totals_by_period
      SELECT * FROM (
        SELECT 900 AS span, 0 AS shift,
          CAST(TO_SECONDS(payment_date) DIV 900 AS SIGNED) - ${SECONDS_BEFORE_1970 / 900} AS period,
          COALESCE(currency, '') AS code, CAST(status AS CHAR) AS state, COALESCE(payment_mode, '') AS mode,
          COUNT(*) AS more_payments, COALESCE(SUM(amount), 0) AS more_amount, 0 AS no_refunds
        FROM payments FORCE INDEX (PRIMARY)
        WHERE payment_id >= ${from} ${next ? `AND payment_id < ${next.bound}` : ''}
          AND payment_date >= '1000-01-01' AND MONTH(payment_date) > 0 AND DAYOFMONTH(payment_date) > 0
        GROUP BY 3, 4, 5, 6
      ) AS step
      ON DUPLICATE KEY UPDATE payments = payments + more_payments, amount = amount + more_amount`);
    from = next?.bound;
  }
}

async function sumUp(runner: QueryRunner, { span, shift, from }: Record<string, number>): Promise<void> {
  await runner.query(`INSERT INTO payment_totals_by_period
    SELECT ${span}, ${shift}, FLOOR((period * span - ${shift}) / ${span}), currency, status, payment_mode,
      SUM(payments), SUM(amount), 0
    FROM payment_totals_by_period AS shorter WHERE span = ${from} GROUP BY 3, 4, 5, 6`);
}
