import type { QueryRunner } from 'typeorm';
import { CreatePayments1798761600000 } from '../../../libs/payments/src/storage/create-payments.migration.js';
import { createDatabase } from '../../support/database.js';
import { WRONG_TOTALS } from '../../support/payments.js';

it('finishes an adoption that was cut off after each of its changes in turn', async () => {
  const database = await createDatabase();
  await database.query(`CREATE TABLE payments (
    payment_id BIGINT AUTO_INCREMENT PRIMARY KEY, payment_date DATETIME, first_name VARCHAR(50),
    last_name VARCHAR(50), payment_mode VARCHAR(255), payment_ref_no VARCHAR(255), amount DECIMAL(17,4))`);
  await database.query(`INSERT INTO payments VALUES
    (1, '2020-03-01', 'JOHN', 'DOE', 'CASH', '-', 10.5), (2, '2020-03-02', 'ANN', 'LEE', 'CASH', '-', 3)`);

  const done = new Set<string>();
  const cut = new Error('Cut off');
  const query = async (sql: string) => {
    const rows = await database.query(sql);
    const step = sql.slice(0, 48);
    if (/^(SHOW|SELECT)/.test(sql) || done.has(step)) return rows;
    done.add(step);
    throw cut;
  };
  for (let finished = false; !finished;) {
    finished = await new CreatePayments1798761600000().up({ query } as unknown as QueryRunner).then(
      () => true,
      (error) => (error === cut ? false : Promise.reject(error)),
    );
  }

  expect(done.size).toBeGreaterThanOrEqual(7);
  expect(
    await database.query('SELECT HEX(id) AS id, amount, status FROM payments ORDER BY payment_id'),
  ).toEqual([
    { id: expect.stringMatching(/^\w{40}$/), amount: '10.5000', status: 'recorded' },
    { id: expect.stringMatching(/^\w{40}$/), amount: '3.0000', status: 'recorded' },
  ]);
  expect(await database.query(WRONG_TOTALS)).toEqual([]);
  await database.close();
});
