import { differencesSql, MOVEMENT_SUMS, PAYMENT_TOTALS } from '#payments';
import { addToSumsSql } from '../../libs/payments/src/totals/sums-table.js';
import type { TestDatabase } from './database.js';
import { whereId } from './payments.js';

export const WRONG_MOVEMENT_SUMS = differencesSql(MOVEMENT_SUMS);

/** Makes all sums agree with rows that were written in SQL. */
export async function recount(database: TestDatabase) {
  for (const table of [PAYMENT_TOTALS, MOVEMENT_SUMS]) {
    await database.query(addToSumsSql(table, `SELECT * FROM (${differencesSql(table)}) AS differences`));
  }
}

/** For a test that has rolled a payment back in SQL. */
export async function unbook(database: TestDatabase, id: string) {
  await database.query(
    `DELETE FROM payment_movements WHERE payment_id = (SELECT payment_id FROM payments WHERE ${whereId(id)})`,
  );
  await recount(database);
}
