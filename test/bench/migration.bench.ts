// `paybelt migrate` on a large table of the first release.
// MIGRATION_ROWS sets the size. Filling 5,000,000 rows takes minutes.
import type { QueryRunner } from 'typeorm';
import { CreatePayments1798761600000 } from '../../libs/payments/src/migrations/create-payments.migration.js';
import { createDatabase, type TestDatabase } from '../support/database.js';
import { runPaybelt } from '../support/paybelt-process.js';
import { type Bench, formatNumber } from './harness.js';

const ROWS = Number(process.env.MIGRATION_ROWS ?? 5_000_000);
const ROWS_PER_STEP = 100_000;

export default async function (bench: Bench) {
  const mysql = await bench.mysql();
  const database = await createDatabase(mysql.url);
  await fillAsReleased(database);

  const startedAt = performance.now();
  const { code, stderr } = await runPaybelt(['migrate'], { DATABASE_URL: database.url });
  const seconds = (performance.now() - startedAt) / 1000;
  console.log(stderr);
  if (code !== 0) throw new Error('The migration failed.');
  if ((await database.count('payments')) !== ROWS) throw new Error('Rows were lost.');

  bench.report({ name: `Migrating ${formatNumber(ROWS)} payments`, unit: 's', value: seconds });
}

/** A tenth of the payments were charged, and have a timeline. The rows come first, as that is quicker. */
async function fillAsReleased(database: TestDatabase) {
  await database.query(`CREATE TABLE payments (payment_id BIGINT AUTO_INCREMENT PRIMARY KEY, payment_date DATETIME,
    first_name VARCHAR(50), last_name VARCHAR(50), payment_mode VARCHAR(255), payment_ref_no VARCHAR(255), amount DECIMAL(17, 4))`);
  const digits = `(${Array.from({ length: 10 }, (_, digit) => `SELECT ${digit} AS d`).join(' UNION ')})`;
  const places = [0, 1, 2, 3, 4];
  for (let filled = 0; filled < ROWS; filled += ROWS_PER_STEP) {
    await database.query(`INSERT INTO payments
      SELECT n, TIMESTAMP('2026-01-01') + INTERVAL n * 6 SECOND, 'John', 'Doe', IF(n % 2, 'CASH', 'CARD'), n, n % 9973 + 1
      FROM (SELECT ${filled + 1} + ${places.map((place) => `p${place}.d * ${10 ** place}`).join(' + ')} AS n
            FROM ${places.map((place) => `${digits} AS p${place}`).join()}) AS numbers
      WHERE n <= ${ROWS} ORDER BY n`);
  }
  await new CreatePayments1798761600000().up({ query: database.query } as unknown as QueryRunner);
  await database.query(
    `UPDATE payments SET status = 'succeeded', provider = 'stripe', revision = 1 WHERE payment_id % 10 = 0`,
  );
  await database.query(`INSERT INTO payment_events
    SELECT payment_id, 1, payment_date, '{"type":"status","from":"pending","status":"succeeded","by":"provider"}'
    FROM payments WHERE revision = 1`);
}
