import { TOTALS_DIFFERENCES } from '#payments';
import { addToSumsSql } from '../../libs/payments/src/totals/sums-table.js';
import { PAYMENT_TOTALS } from '../../libs/payments/src/totals/totals-change.js';
import type { TestDatabase } from './database.js';

/** For a test that has rolled a payment back in SQL. */
export async function unbook(database: TestDatabase, _id: string) {
  await database.query(addToSumsSql(PAYMENT_TOTALS, `SELECT * FROM (${TOTALS_DIFFERENCES}) AS differences`));
}
