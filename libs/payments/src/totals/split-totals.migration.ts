import type { MigrationInterface, QueryRunner } from 'typeorm';
import { reportProgress, TABLE_OPTIONS } from '#platform';

const SECONDS_BEFORE_1970 = 62_167_219_200;

/** Totals by UTC day cannot be split into shorter periods or modes, so they are counted again from the payments. */
export class SplitTotals1800000000300 implements MigrationInterface {
  readonly name = 'SplitTotals1800000000300';

  async up(runner: QueryRunner): Promise<void> {
    reportProgress(runner, 'Counting the totals');
    // From here on, a processor of the release before cannot commit, so no payment escapes the count.
    await runner.query('DROP TABLE IF EXISTS payment_totals');
    await runner.query(`CREATE TABLE payment_totals (
      span INT NOT NULL,
      period INT NOT NULL,
      currency CHAR(3) CHARACTER SET ascii NOT NULL,
      status VARCHAR(20) CHARACTER SET ascii NOT NULL,
      payment_mode VARCHAR(255) NOT NULL,
      payments BIGINT NOT NULL,
      amount DECIMAL(38, 4) NOT NULL,
      refunded DECIMAL(38, 4) NOT NULL,
      PRIMARY KEY (span, period, currency, status, payment_mode)
    ) ${TABLE_OPTIONS}`);
    await runner.query(`INSERT INTO payment_totals
      SELECT 900, TO_SECONDS(payment_date) DIV 900 - ${SECONDS_BEFORE_1970 / 900}, COALESCE(currency, ''),
        CAST(status AS CHAR), COALESCE(payment_mode, ''), COUNT(*), COALESCE(SUM(amount), 0), 0
      FROM payments WHERE payment_date >= '1000-01-01' AND MONTH(payment_date) > 0 AND DAYOFMONTH(payment_date) > 0
      GROUP BY 2, 3, 4, 5`);
    for (const span of [3600, 14_400, 86_400]) {
      await runner.query(`INSERT INTO payment_totals
        SELECT ${span}, FLOOR(period / ${span / 900}), currency, status, payment_mode, SUM(payments), SUM(amount), 0
        FROM payment_totals AS quarter_hours WHERE span = 900 GROUP BY 2, 3, 4, 5`);
    }
  }

  down(): Promise<void> {
    return Promise.reject(new Error('The totals cannot go back: restore a backup instead'));
  }
}
