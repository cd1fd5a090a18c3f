import type { QueryRunner } from 'typeorm';
import { reportProgress } from '#platform';

// Released migrations run this code, so what it does must never change.

const ROWS_PER_STEP = 100_000;
const QUARTER_HOURS_BEFORE_1970 = 69_074_688;

/** Runs a step for each part of the payments. `isInStep` is SQL about a column that holds a `payment_id`. */
export async function forEachPartOfPayments(
  runner: QueryRunner,
  activity: string,
  step: (isInStep: (column: string) => string) => Promise<unknown>,
): Promise<void> {
  let from: string | undefined = '-9223372036854775808';
  for (let done = 0; from !== undefined; done += ROWS_PER_STEP) {
    reportProgress(runner, `${activity}: ${done.toLocaleString('en-US')} payments`);
    const [next] = (await runner.query(
      `SELECT CAST(payment_id AS CHAR) AS bound FROM payments
       WHERE payment_id >= ${from} ORDER BY payment_id LIMIT 1 OFFSET ${ROWS_PER_STEP}`,
    )) as ({ bound: string } | undefined)[];
    await step((column) => `${column} >= ${from} ${next ? `AND ${column} < ${next.bound}` : ''}`);
    from = next?.bound;
  }
}

export interface SumsColumns {
  name: string;
  groups: string[];
  sums: string[];
}

/** Adds rows to the quarter hours of a table of sums. `rows` is a SELECT of a DATETIME `moment`, the groups and the sums. */
export async function addToQuarterHours(
  runner: QueryRunner,
  { name, groups, sums }: SumsColumns,
  rows: string,
): Promise<void> {
  await runner.query(`INSERT INTO ${name} (span, period, ${groups.join()}, ${sums.join()})
    SELECT * FROM (
      SELECT 900 AS span, CAST(TO_SECONDS(moment) DIV 900 AS SIGNED) - ${QUARTER_HOURS_BEFORE_1970} AS period,
        ${groups.join()}, ${sums.map((column) => `SUM(${column}) AS more_${column}`).join()}
      FROM (${rows}) AS counted WHERE moment >= '1000-01-01' AND MONTH(moment) > 0 AND DAYOFMONTH(moment) > 0
      GROUP BY period, ${groups.join()}
    ) AS step
    ON DUPLICATE KEY UPDATE ${sums.map((column) => `${column} = ${column} + more_${column}`).join()}`);
}

/** Fills the hours, the periods of four hours and the days, each from the next shorter periods. */
export async function sumUpQuarterHours(
  runner: QueryRunner,
  { name, groups, sums }: SumsColumns,
): Promise<void> {
  for (const [span, shorter] of [
    [3600, 900],
    [14_400, 3600],
    [86_400, 14_400],
  ]) {
    await runner.query(`INSERT INTO ${name} (span, period, ${groups.join()}, ${sums.join()})
      SELECT ${span}, FLOOR(period * span / ${span}) AS longer, ${groups.join()},
        ${sums.map((column) => `SUM(${column})`).join()}
      FROM ${name} AS shorter WHERE span = ${shorter} GROUP BY longer, ${groups.join()}`);
  }
}
