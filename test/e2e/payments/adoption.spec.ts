import type { QueryRunner } from 'typeorm';
import { CreatePayments1798761600000 } from '../../../libs/payments/src/migrations/create-payments.migration.js';
import { ExtendPayments1800000000100 } from '../../../libs/payments/src/migrations/extend-payments.migration.js';
import { migrateDatabase } from '../../support/apps.js';
import { createDatabase, type TestDatabase } from '../../support/database.js';
import { WRONG_TOTALS } from '../../support/payments.js';

let database: TestDatabase;
beforeEach(async () => (database = await createDatabase()));
afterEach(() => database.close());

const migrate = () => migrateDatabase({ DATABASE_URL: database.url });
const column = async (name: string) =>
  (await database.query(`SELECT ${name} AS value FROM payments ORDER BY payment_id`)).map(
    ({ value }) => value,
  );

function oldTable(changes: Record<string, string | undefined> = {}, ...extras: string[]) {
  const columns = Object.entries({
    payment_id: 'INT AUTO_INCREMENT PRIMARY KEY',
    payment_date: 'DATETIME',
    first_name: 'VARCHAR(50)',
    last_name: 'VARCHAR(50)',
    payment_mode: 'VARCHAR(255)',
    payment_ref_no: 'VARCHAR(255)',
    amount: 'DECIMAL(10,4)',
    ...changes,
  }).flatMap(([name, type]) => (type ? `${name} ${type}` : []));
  return `CREATE TABLE payments (${[...columns, ...extras].join()})`;
}

const row = (name: string, value: string) =>
  `INSERT INTO payments (payment_id, ${name}) VALUES (7, ${value})`;

async function everything() {
  const tables = (await database.query('SHOW TABLES')).map((each) => Object.values(each)[0]);
  return Promise.all(
    tables
      .flatMap((table) => [`SHOW CREATE TABLE ${table}`, `SELECT * FROM ${table}`])
      .map((sql) => database.query(sql)),
  );
}

it.each([
  ['has the column customer_id', [oldTable({ customer_id: 'INT NOT NULL' })]],
  ['has no column last_name', [oldTable({ last_name: undefined })]],
  ['payment_id as its primary key', [oldTable({ payment_id: 'INT' })]],
  ['the unique index one_each', [oldTable({}, 'UNIQUE one_each (payment_ref_no)')]],
  ['the name by_status', [oldTable({}, 'INDEX by_status (amount)')]],
  ['constraint small', [oldTable({}, 'CONSTRAINT small CHECK (amount < 100)')]],
  [
    'foreign key of_payment of notes',
    [
      oldTable(),
      'CREATE TABLE notes (p INT, CONSTRAINT of_payment FOREIGN KEY (p) REFERENCES payments (payment_id))',
    ],
  ],
  [
    'the trigger touch',
    [oldTable(), 'CREATE TRIGGER touch BEFORE UPDATE ON payments FOR EACH ROW SET NEW.payment_date = NOW()'],
  ],
  ['amount as float', [oldTable({ amount: 'FLOAT' })]],
  ['payment_date as varchar', [oldTable({ payment_date: 'VARCHAR(20)' })]],
  ['amount: that of row 7', [oldTable({ amount: 'DECIMAL(12,6)' }), row('amount', '1.00005')]],
  ['amount: that of row 7', [oldTable({ amount: 'DOUBLE' }), row('amount', '0.1e0 + 0.2e0')]],
  ['amount: that of row 7', [oldTable({ amount: 'VARCHAR(20)' }), row('amount', `'1,250'`)]],
  [
    'payment_date: that of row 7',
    [oldTable({ payment_date: 'DATETIME(3)' }), row('payment_date', `'2020-01-01 00:00:00.6'`)],
  ],
  ['first_name: that of row 7', [oldTable({ first_name: 'TEXT' }), row('first_name', `RPAD('A', 51, ' ')`)]],
  ['currency: that of row 7', [oldTable({ currency: 'VARCHAR(10)' }), row('currency', `'EURO'`)]],
  [
    "the table webhook_events is not Paybelt's",
    ['CREATE TABLE webhook_events (id BIGINT PRIMARY KEY, payload TEXT)'],
  ],
  [
    "the table event_log is not Paybelt's",
    ['CREATE TABLE event_log (id INT, type TEXT, data TEXT, who TEXT)'],
  ],
])('says "%s" and changes nothing', async (cause, statements) => {
  for (const sql of statements) await database.query(sql);
  const before = await everything();
  await expect(migrate()).rejects.toThrow(cause);
  expect(await everything()).toEqual(before);
});

it('adopts float amounts as they are shown, a currency column, a row 0 and half a date', async () => {
  await database.query(oldTable({ amount: 'FLOAT(10,2)', currency: 'VARCHAR(5)' }));
  await database.query(`INSERT IGNORE INTO payments (payment_date, amount, currency) VALUES
    ('2020-05-05', 12345.67, 'EUR'), ('2020-05-05', 1234.56, 'usd'), ('2020-05-05', 2500.10, ''), ('2020-05-00', 99999.99, NULL)`);
  await database.query('UPDATE payments SET payment_id = 0 WHERE payment_id = 1');
  await migrate();

  expect(await column('payment_id')).toEqual(['0', '2', '3', '4']);
  expect(await column('amount')).toEqual(['12345.6700', '1234.5600', '2500.1000', '99999.9900']);
  expect(await column('currency')).toEqual(['EUR', 'USD', null, null]);
  expect(await database.query(WRONG_TOTALS)).toEqual([]);
});

it('finishes an adoption that was cut off after each of its changes in turn', async () => {
  await database.query(oldTable({ amount: 'FLOAT(10,2)' }));
  await database.query(`INSERT INTO payments (amount) VALUES (1234.56), (3)`);

  const done = new Set<string>();
  const cut = new Error('Cut off');
  const query = async (sql: string) => {
    const rows = await database.query(sql);
    const step = sql.slice(0, 48);
    if (/^(SHOW|SELECT|SET)/.test(sql) || done.has(step)) return rows;
    done.add(step);
    throw cut;
  };
  for (const migration of [new CreatePayments1798761600000(), new ExtendPayments1800000000100()]) {
    const finishes = () =>
      migration.up({ query } as unknown as QueryRunner).then(
        () => true,
        (error) => (error === cut ? false : Promise.reject(error)),
      );
    while (!(await finishes()));
  }

  expect(done.size).toBeGreaterThanOrEqual(10);
  expect(await column('amount')).toEqual(['1234.5600', '3.0000']);
  expect(new Set(await column('HEX(id)')).size).toBe(2);
});

it('keeps two payments that an earlier release stored under one key, and takes no third', async () => {
  await new CreatePayments1798761600000().up({ query: database.query } as unknown as QueryRunner);
  const insert = (fingerprint: string) =>
    database.query(`INSERT INTO payments (id) VALUES (x'${'ab'.repeat(12)}${fingerprint.repeat(16)}')`);
  await insert('f');
  await insert('1');
  await migrate();

  expect(await column('CONCAT(status, key_conflict)')).toEqual(['recorded', `recorded${'1'.repeat(16)}`]);
  await expect(insert('2')).rejects.toThrow(/Duplicate/);
});
