import type { MigrationInterface, QueryRunner } from 'typeorm';
import { hasRows, TABLE_OPTIONS } from '#platform';
import { addToQuarterHours, forEachPartOfPayments, sumUpQuarterHours } from './sums-steps.js';

const ASCII = 'CHARACTER SET ascii';
const HAS_DATE = `payment_date >= '1000-01-01' AND MONTH(payment_date) > 0 AND DAYOFMONTH(payment_date) > 0`;
const INSERT = `INSERT INTO payment_movements (payment_id, number, kind, amount, currency, booked_at, provider, source_id)`;
/** Stored as it is, a time would be rounded by MySQL and cut by MariaDB. */
const SECOND = `DATE_FORMAT(happened_at, '%Y-%m-%d %T')`;

const SUMS = {
  name: 'payment_movement_sums',
  groups: ['currency', 'kind', 'provider', 'client', 'payment_mode'],
  sums: ['movements', 'amount'],
};

const TABLES = {
  payment_movements: `
    payment_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    kind ENUM('payment', 'payment_reversal', 'refund', 'refund_reversal', 'dispute', 'dispute_reversal', 'fee') NOT NULL,
    amount DECIMAL(17, 4) NOT NULL,
    currency CHAR(3) ${ASCII} NULL,
    booked_at DATETIME NOT NULL,
    provider VARCHAR(32) ${ASCII} NULL,
    source_id VARBINARY(255) NULL,
    payout VARBINARY(255) NULL,
    PRIMARY KEY (payment_id, number),
    INDEX by_time (booked_at, payment_id, number),
    INDEX by_payout (payout, booked_at, payment_id, number),
    INDEX by_source (source_id)`,
  payment_movement_sums: `
    span INT NOT NULL,
    period INT NOT NULL,
    currency CHAR(3) ${ASCII} NOT NULL,
    kind VARCHAR(20) ${ASCII} NOT NULL,
    provider VARCHAR(32) ${ASCII} NOT NULL,
    client VARCHAR(64) ${ASCII} NOT NULL,
    payment_mode VARCHAR(255) NOT NULL,
    movements BIGINT NOT NULL,
    amount DECIMAL(38, 4) NOT NULL,
    PRIMARY KEY (span, period, currency, kind, provider, client, payment_mode)`,
  payment_disputes: `
    payment_id BIGINT NOT NULL,
    provider_id VARBINARY(255) NOT NULL,
    sequence INT UNSIGNED NOT NULL,
    status VARCHAR(255) NOT NULL,
    opened_at DATETIME(3) NOT NULL,
    PRIMARY KEY (payment_id, provider_id),
    INDEX by_time (opened_at, payment_id, sequence),
    INDEX by_status (status, opened_at, payment_id, sequence)`,
  payment_payouts: `
    number BIGINT NOT NULL PRIMARY KEY,
    provider VARCHAR(32) ${ASCII} NOT NULL,
    provider_id VARBINARY(255) NOT NULL,
    amount DECIMAL(17, 4) NOT NULL,
    currency CHAR(3) ${ASCII} NOT NULL,
    arrived_at DATETIME NOT NULL,
    sums TEXT NOT NULL,
    INDEX by_arrival (arrived_at, number),
    INDEX by_provider_id (provider_id)`,
  payment_books: `
    id TINYINT NOT NULL PRIMARY KEY,
    closed_until BIGINT NOT NULL,
    through CHAR(10) ${ASCII} NULL,
    tz VARCHAR(64) ${ASCII} NULL,
    closed_at DATETIME(3) NULL`,
};

type IsInStep = (column: string) => string;

/** Creates the books, and gives each stored payment the movements that its timeline shows. */
export class CreateBooks1800000006200 implements MigrationInterface {
  readonly name = 'CreateBooks1800000006200';

  async up(runner: QueryRunner): Promise<void> {
    for (const [name, columns] of Object.entries(TABLES)) {
      await runner.query(`CREATE TABLE IF NOT EXISTS ${name} (${columns}) ${TABLE_OPTIONS}`);
    }
    // That row is written last, so without it the tables hold only the work of an interrupted run.
    if (await hasRows(runner, 'SELECT 1 FROM payment_books')) return;
    for (const name of Object.keys(TABLES)) await runner.query(`TRUNCATE ${name}`);
    await forEachPartOfPayments(runner, 'Booking earlier payments', async (isInStep) => {
      for (const sql of [...ofPayments(isInStep), ofRefunds(isInStep), ...ofDisputes(isInStep)])
        await runner.query(sql);
      for (const rows of rowsToSum(isInStep)) await addToQuarterHours(runner, SUMS, rows);
    });
    await sumUpQuarterHours(runner, SUMS);
    await runner.query(
      `INSERT INTO payment_books (id, closed_until) VALUES (1, ${Date.UTC(1000, 0, 1) / 1000})`,
    );
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Movements are never dropped: restore a backup instead'));
  }
}

function field(name: string, column = 'entry'): string {
  return `JSON_UNQUOTE(JSON_EXTRACT(${column}, '$.${name}'))`;
}

/** Each change of status by which money came in or went back, and then the first movements that no change tells of. */
function ofPayments(isInStep: IsInStep): string[] {
  const amount = 'COALESCE(amount_captured, payment.amount, 0)';
  const hasSucceeded = `${field('status')} = 'succeeded'`;
  return [
    `${INSERT} SELECT payment.payment_id, 2 * timeline.revision, IF(${hasSucceeded}, 'payment', 'payment_reversal'),
       IF(${hasSucceeded}, 1, -1) * ${amount}, currency, ${SECOND}, provider, provider_id
     FROM payment_events AS timeline STRAIGHT_JOIN payments AS payment ON payment.payment_id = timeline.payment_id
     WHERE ${isInStep('timeline.payment_id')} AND ${field('type')} = 'status'
       AND (${hasSucceeded}) <> (${field('from')} IN ('succeeded', 'recorded'))`,
    `${INSERT} SELECT payment.payment_id, 0, 'payment', ${amount}, payment.currency,
       payment_date, payment.provider, provider_id
     FROM payments AS payment FORCE INDEX (PRIMARY)
     LEFT JOIN payment_movements AS moved ON moved.payment_id = payment.payment_id
       AND moved.kind = IF(status = 'succeeded', 'payment', 'payment_reversal')
     WHERE ${isInStep('payment.payment_id')} AND status IN ('succeeded', 'canceled') AND ${HAS_DATE}
       AND IF(status = 'succeeded', moved.kind IS NULL, payment.provider IS NULL AND moved.kind IS NOT NULL)`,
  ];
}

/** Each time that a refund succeeded, or ceased to have succeeded. */
function ofRefunds(isInStep: IsInStep): string {
  return `${INSERT} SELECT payment.payment_id, 2 * steps.revision, IF(is_paid, 'refund', 'refund_reversal'),
      IF(is_paid, -1, 1) * refund.amount, payment.currency, ${SECOND}, payment.provider, refund.provider_id
    FROM (
      SELECT payment_id, revision, happened_at, refund_id, is_paid,
        LAG(is_paid) OVER (PARTITION BY payment_id, refund_id ORDER BY revision) AS was_paid
      FROM (
        SELECT payment_id, revision, happened_at, CAST(${field('id')} AS CHAR(44) ${ASCII}) COLLATE ascii_bin AS refund_id,
          ${field('status')} = 'succeeded' AS is_paid
        FROM payment_events
        WHERE ${isInStep('payment_id')} AND ${field('type')} = 'operation' AND ${field('kind')} = 'refund'
      ) AS entries
    ) AS steps
    STRAIGHT_JOIN payment_operations AS refund ON refund.payment_id = steps.payment_id AND refund.id = steps.refund_id
    STRAIGHT_JOIN payments AS payment ON payment.payment_id = steps.payment_id
    WHERE is_paid <> COALESCE(was_paid, FALSE)`;
}

/** A payment held only its latest dispute, without a currency, so that one is booked as it stands now. */
function ofDisputes(isInStep: IsInStep): string[] {
  const [id, status, amount] = ['provider_id', 'status', 'amount'].map((name) => field(name, 'dispute'));
  const disputed = `(
      SELECT payment_id, MIN(revision) AS first_revision, MIN(happened_at) AS happened_at FROM payment_events
      WHERE ${isInStep('payment_id')} AND ${field('type')} = 'dispute' GROUP BY payment_id
    ) AS opening STRAIGHT_JOIN payments AS payment ON payment.payment_id = opening.payment_id WHERE dispute IS NOT NULL`;
  return [
    `INSERT INTO payment_disputes (payment_id, provider_id, sequence, status, opened_at)
     SELECT payment.payment_id, COALESCE(${id}, ''), first_revision, LEFT(${status}, 255), happened_at FROM ${disputed}`,
    `${INSERT} SELECT payment.payment_id, 2 * first_revision, 'dispute', -CAST(${amount} AS DECIMAL(17, 4)), currency,
       ${SECOND}, provider, ${id}
     FROM ${disputed} AND ${status} IN ('needs_response', 'under_review', 'lost')`,
  ];
}

function rowsToSum(isInStep: IsInStep): string[] {
  const ofPayment = `client, COALESCE(payment_mode, '') AS payment_mode, 1 AS movements`;
  return [
    `SELECT payment_date AS moment, COALESCE(currency, '') AS currency, 'payment' AS kind, '' AS provider, ${ofPayment},
       COALESCE(amount, 0) AS amount
     FROM payments FORCE INDEX (PRIMARY) WHERE ${isInStep('payment_id')} AND status = 'recorded'`,
    `SELECT booked_at AS moment, COALESCE(movement.currency, '') AS currency, CAST(kind AS CHAR) AS kind,
       COALESCE(movement.provider, '') AS provider, ${ofPayment}, movement.amount
     FROM payment_movements AS movement STRAIGHT_JOIN payments AS payment ON payment.payment_id = movement.payment_id
     WHERE ${isInStep('movement.payment_id')}`,
  ];
}
