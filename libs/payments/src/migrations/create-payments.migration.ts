import { randomUUID } from 'node:crypto';
import type { MigrationInterface, QueryRunner } from 'typeorm';
import { hasRows, reportProgress, TABLE_OPTIONS } from '#platform';

const STATUS = `ENUM('recorded', 'pending', 'succeeded', 'failed', 'needs_review') NOT NULL`;
const CURRENCY = 'currency CHAR(3) CHARACTER SET ascii NULL';
const ROWS_PER_STEP = 20_000;

const FIRST_COLUMNS = [
  'payment_id BIGINT NOT NULL AUTO_INCREMENT',
  'payment_date DATETIME NULL',
  'first_name VARCHAR(50) NULL',
  'last_name VARCHAR(50) NULL',
  'payment_mode VARCHAR(255) NULL',
  'payment_ref_no VARCHAR(255) NULL',
  'amount DECIMAL(17, 4) NULL',
];

const ADDED_COLUMNS = [
  'id BINARY(20) NULL',
  `status ${STATUS} DEFAULT 'recorded'`,
  'status_reason VARCHAR(500) NULL',
  CURRENCY,
  'metadata MEDIUMTEXT NULL',
  'provider VARCHAR(32) CHARACTER SET ascii NULL',
  'payment_method VARCHAR(255) NULL',
  'provider_id VARBINARY(255) NULL',
  'charge_started_at DATETIME(3) NULL',
  'revision INT UNSIGNED NOT NULL DEFAULT 0',
];

/**
 * A new database takes the same way as an adopted one, from a table of seven columns. DDL commits by
 * itself, so each step can be repeated after a crash.
 */
export class CreatePayments1798761600000 implements MigrationInterface {
  readonly name = 'CreatePayments1798761600000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(
      `CREATE TABLE IF NOT EXISTS payments (${FIRST_COLUMNS.join(', ')}, PRIMARY KEY (payment_id)) ${TABLE_OPTIONS}`,
    );
    if (!(await hasRows(runner, `SHOW COLUMNS FROM payments LIKE 'revision'`))) await addColumns(runner);
    if (!(await hasRows(runner, `SHOW INDEX FROM payments WHERE Key_name IN ('by_id', 'by_key')`))) {
      await giveIds(runner);
      reportProgress(runner, 'Indexing the payments');
      await runner.query(`ALTER TABLE payments
        MODIFY id BINARY(20) NOT NULL,
        ADD UNIQUE INDEX by_id (id),
        ADD INDEX by_status (status, payment_date, payment_id),
        ADD INDEX by_reference (payment_ref_no, payment_mode, status, payment_date, payment_id),
        ADD INDEX by_mode (payment_mode, status, payment_date, payment_id),
        ADD INDEX by_provider_id (provider_id)`);
    }
    await runner.query(`CREATE TABLE IF NOT EXISTS payment_events (
      payment_id BIGINT NOT NULL,
      revision INT UNSIGNED NOT NULL,
      happened_at DATETIME(3) NOT NULL,
      entry TEXT NOT NULL,
      PRIMARY KEY (payment_id, revision)
    ) ${TABLE_OPTIONS}`);
    await runner.query(`CREATE TABLE IF NOT EXISTS payment_totals (
      day DATE NOT NULL,
      currency CHAR(3) CHARACTER SET ascii NOT NULL,
      status ${STATUS},
      slot TINYINT UNSIGNED NOT NULL,
      payments BIGINT NOT NULL,
      amount DECIMAL(38, 4) NOT NULL,
      PRIMARY KEY (day, currency, status, slot),
      INDEX by_status (status)
    ) ${TABLE_OPTIONS}`);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Payments are never dropped: restore a backup instead'));
  }
}

/**
 * The old columns are restated, since a narrower type or character set would spoil new payments. checkAdoption has
 * made sure that every value fits.
 */
async function addColumns(runner: QueryRunner): Promise<void> {
  reportProgress(runner, 'Rebuilding the payments table');
  // Converted directly, a FLOAT that shows 1234.56 would become 1234.5601. Through text it stays as it is shown.
  if (
    await hasRows(
      runner,
      `SHOW COLUMNS FROM payments WHERE Field = 'amount' AND Type RLIKE '^(float|double)'`,
    )
  ) {
    await runner.query('ALTER TABLE payments MODIFY amount VARCHAR(255) NULL');
  }
  const hasCurrency = await hasRows(runner, `SHOW COLUMNS FROM payments LIKE 'currency'`);
  const changes = [
    ...FIRST_COLUMNS.map((column) => `CHANGE ${column.split(' ')[0]} ${column}`),
    ...ADDED_COLUMNS.map(
      (column) => `${column === CURRENCY && hasCurrency ? 'CHANGE currency' : 'ADD'} ${column}`,
    ),
  ];
  // Without this mode, a row with the number 0 would be given another number.
  await runner.query(`SET @sql_mode = @@sql_mode, sql_mode = CONCAT(@@sql_mode, ',NO_AUTO_VALUE_ON_ZERO')`);
  await runner.query(`ALTER TABLE payments ${TABLE_OPTIONS}, ${changes.join(', ')}`);
  await runner.query('SET sql_mode = COALESCE(@sql_mode, @@sql_mode)');
}

async function giveIds(runner: QueryRunner): Promise<void> {
  const salt = randomUUID();
  let from: string | undefined = '-9223372036854775808';
  for (let done = 0; from !== undefined; done += ROWS_PER_STEP) {
    reportProgress(runner, `Giving ids to the payments: ${done.toLocaleString('en')} done`);
    const [next] = (await runner.query(
      `SELECT CAST(payment_id AS CHAR) AS bound FROM payments
       WHERE payment_id >= ${from} ORDER BY payment_id LIMIT 1 OFFSET ${ROWS_PER_STEP}`,
    )) as ({ bound: string } | undefined)[];
    await runner.query(
      `UPDATE payments SET id = UNHEX(LEFT(SHA2(CONCAT('${salt}', payment_id), 256), 40)),
         currency = NULLIF(UPPER(currency), '')
       WHERE id IS NULL AND payment_id >= ${from} ${next ? `AND payment_id < ${next.bound}` : ''}`,
    );
    from = next?.bound;
  }
}
