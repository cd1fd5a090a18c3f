import { recount } from '../support/books.js';
import type { TestDatabase } from '../support/database.js';

export const ROWS = 5_000_000;
const SECONDS_APART = 6.3;
export const ROWS_IN_JANUARY = Math.floor((31 * 86_400) / SECONDS_APART);
const PLACES = [0, 1, 2, 3];
const ROWS_PER_STEP = 10 ** PLACES.length;
const DIGITS = `(${Array.from({ length: 10 }, (_, digit) => `SELECT ${digit} AS d`).join(' UNION ')})`;

const STARTS =
  'Ma Jo An Li Sa Mü Ka Da El Ro Be Ni Ol Ta Ch Fa Gr Ha Ib Pe Qu Sm Vi Wa Yu Zo Çe Ør Ma Sc'.split(' ');
const MIDDLES = 'ri ll ha na be ko mi ssa dr lu ve to gu phi nde za wi cé ya ro'.split(' ');
const ENDINGS = 'n er a son o ski ez ie us el ton ova berg ini ard ic an ë th ng'.split(' ');

/** One of the values, the earlier ones more often, as with real names. Each salt gives an independent choice. */
function skewed(values: string[], salt: number) {
  const chance = `CONV(SUBSTRING(h, ${41 + salt * 3}, 3), 16, 10) / 4096`;
  return `ELT(1 + FLOOR(POW(${chance}, 2) * ${values.length}), '${values.join("', '")}')`;
}

/**
 * Fills `payments` with the year 2026, from where an interrupted run left off. Row n has the key `key-n`. Half are
 * the counter's cash with the reference "-", and the others have `INV-n`. A tenth were charged by the shop, with the
 * metadata `order: O-n`. Those with `channel: app` failed, and those with `channel: web` did not. One in ten is John,
 * and another one in ten is Smith, but none is both. The rest have one of 600 first names and 12,000 last names.
 * A mode, a currency, a client and a status are rare.
 */
export async function fillYear(database: TestDatabase, rows = ROWS) {
  const [{ highest }] = await database.query('SELECT MAX(payment_id) AS highest FROM payments');
  for (let filled = Number(highest); filled < rows; filled += ROWS_PER_STEP) {
    if (filled > 0 && filled % 500_000 === 0) console.log(`  ${filled.toLocaleString('en-US')} rows filled`);
    await database.query(`
      INSERT INTO payments (payment_id, id, payment_date, first_name, last_name, payment_mode, payment_ref_no,
        amount, currency, status, provider, provider_id, client, metadata)
      SELECT n, UNHEX(LEFT(h, 40)), TIMESTAMP('2026-01-01') + INTERVAL FLOOR(n * ${SECONDS_APART}) SECOND,
        IF(n % 10 = 3, 'John', CONCAT(${skewed(STARTS, 0)}, ${skewed(ENDINGS, 1)})),
        IF(n % 10 = 4, 'Smith', CONCAT(${skewed(STARTS, 2)}, ${skewed(MIDDLES, 3)}, ${skewed(ENDINGS, 4)})),
        CASE WHEN n % 500009 = 0 THEN 'BARTER' WHEN n % 2 THEN 'CASH' WHEN n % 10 THEN 'CHEQUE' ELSE 'CARD' END,
        IF(n % 2, '-', CONCAT('INV-', n)), n % 99991 / 100 + 1,
        IF(n % 400009 = 0, 'JPY', ELT(n % 7 + 1, 'USD', 'EUR', 'GBP', 'INR')),
        CASE WHEN n % 10 THEN 'recorded' WHEN n % 100000 = 0 THEN 'needs_review'
             WHEN n % 110 THEN 'succeeded' ELSE 'failed' END,
        IF(n % 10, NULL, 'stripe'), IF(n % 10, NULL, CONCAT('pi_', n)),
        CASE WHEN n % 300007 = 0 THEN 'kiosk' WHEN n % 2 THEN 'counter' WHEN n % 10 THEN 'default' ELSE 'shop' END,
        IF(n % 10, NULL, CONCAT('{"channel":"', IF(n % 110, 'web', 'app'), '","order":"O-', n, '"}'))
      FROM (
        SELECT n, SHA2(CONCAT('key-', n), 256) AS h
        FROM (SELECT ${filled + 1} + ${PLACES.map((place) => `p${place}.d * ${10 ** place}`).join(' + ')} AS n
              FROM ${PLACES.map((place) => `${DIGITS} AS p${place}`).join(', ')}) AS numbers
        ORDER BY n LIMIT ${ROWS_PER_STEP}
      ) AS hashed`);
  }
  if (await database.count('payment_totals_by_period')) return;
  await database.query(`
    INSERT INTO payment_movements (payment_id, number, kind, amount, currency, booked_at, provider, source_id)
    SELECT payment_id, 2, 'payment', amount, currency, payment_date, provider, provider_id
    FROM payments WHERE status = 'succeeded'`);
  await recount(database);
}
