import type { MigrationInterface, QueryRunner } from 'typeorm';
import { TABLE_OPTIONS } from '#platform';
import { addToQuarterHours, forEachPartOfPayments, sumUpQuarterHours } from './sums-steps.js';

const TOTALS = {
  name: 'payment_totals_by_period',
  groups: ['currency', 'status', 'payment_mode'],
  sums: ['payments', 'amount', 'refunded'],
};

/**
 * Keeps the totals in periods of four lengths. They are counted again from the rows, which also takes in any
 * payment that a processor of release 0.1 stored after the upgrade to 0.2, and counted only in `payment_totals`.
 */
export class RecountTotals1800000006000 implements MigrationInterface {
  readonly name = 'RecountTotals1800000006000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE IF EXISTS payment_totals, payment_totals_by_period');
    await runner.query(`CREATE TABLE payment_totals_by_period (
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
    await forEachPartOfPayments(runner, 'Counting the totals', async (isInStep) => {
      await addToQuarterHours(
        runner,
        TOTALS,
        `SELECT payment_date AS moment, COALESCE(currency, '') AS currency, CAST(status AS CHAR) AS status,
           COALESCE(payment_mode, '') AS payment_mode, 1 AS payments,
           COALESCE(IF(status = 'succeeded', amount_captured, NULL), amount, 0) AS amount, 0 AS refunded
         FROM payments FORCE INDEX (PRIMARY) WHERE ${isInStep('payment_id')} AND status <> 'rejected'`,
      );
      await addToQuarterHours(
        runner,
        TOTALS,
        `SELECT refund.created_at AS moment, COALESCE(payment.currency, '') AS currency,
           IF(payment.provider IS NULL, 'recorded', 'succeeded') AS status,
           COALESCE(payment.payment_mode, '') AS payment_mode, 0 AS payments, 0 AS amount, refund.amount AS refunded
         FROM payment_operations AS refund FORCE INDEX (PRIMARY)
         STRAIGHT_JOIN payments AS payment ON payment.payment_id = refund.payment_id
         WHERE ${isInStep('refund.payment_id')} AND refund.kind = 'refund' AND refund.status = 'succeeded'`,
      );
    });
    await sumUpQuarterHours(runner, TOTALS);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('The totals cannot go back: restore a backup instead'));
  }
}
