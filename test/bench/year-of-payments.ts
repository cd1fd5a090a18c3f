import type { TestDatabase } from '../support/database.js';

export const ROWS = 5_000_000;
const SECONDS_APART = 6.3;
export const ROWS_IN_JANUARY = Math.floor((31 * 86_400) / SECONDS_APART);
const PLACES = [0, 1, 2, 3];
const ROWS_PER_STEP = 10 ** PLACES.length;
const DIGITS = `(${Array.from({ length: 10 }, (_, digit) => `SELECT ${digit} AS d`).join(' UNION ')})`;

/**
 * Fills `payments` with the year 2026, from where an interrupted run left off. Row n has the key `key-n`. Half are
 * cash with the reference "-", the others have `INV-n`, a tenth were charged, and a mode and a status are rare.
 */
export async function fillYear(database: TestDatabase, rows = ROWS) {
  const [{ highest }] = await database.query('SELECT MAX(payment_id) AS highest FROM payments');
  for (let filled = Number(highest); filled < rows; filled += ROWS_PER_STEP) {
    if (filled > 0 && filled % 500_000 === 0) console.log(`  ${filled.toLocaleString('en-US')} rows filled`);
    await database.query(`
      INSERT INTO payments (payment_id, id, payment_date, first_name, last_name, payment_mode, payment_ref_no,
        amount, currency, status, provider, provider_id)
      SELECT n, UNHEX(LEFT(SHA2(CONCAT('key-', n), 256), 40)),
        TIMESTAMP('2026-01-01') + INTERVAL FLOOR(n * ${SECONDS_APART}) SECOND, 'Oluwaseun', 'Müller',
        CASE WHEN n % 500009 = 0 THEN 'BARTER' WHEN n % 2 THEN 'CASH' WHEN n % 10 THEN 'CHEQUE' ELSE 'CARD' END,
        IF(n % 2, '-', CONCAT('INV-', n)), n % 99991 / 100 + 1, ELT(n % 7 + 1, 'USD', 'EUR', 'GBP', 'INR'),
        CASE WHEN n % 10 THEN 'recorded' WHEN n % 100000 = 0 THEN 'needs_review'
             WHEN n % 110 THEN 'succeeded' ELSE 'failed' END,
        IF(n % 10, NULL, 'stripe'), IF(n % 10, NULL, CONCAT('pi_', n))
      FROM (SELECT ${filled + 1} + ${PLACES.map((place) => `p${place}.d * ${10 ** place}`).join(' + ')} AS n
            FROM ${PLACES.map((place) => `${DIGITS} AS p${place}`).join(', ')}) AS numbers
      ORDER BY n`);
  }
  if (await database.count('payment_totals')) return;
  await database.query(`
    INSERT INTO payment_totals
    SELECT DATE(payment_date), COALESCE(currency, ''), status, payment_id DIV 10 % 8, COUNT(*), SUM(amount)
    FROM payments GROUP BY 1, 2, 3, 4`);
}
