import { Injectable } from '@nestjs/common';
import { escape } from 'mysql2';
import { Database, Problem } from '#platform';
import { idToBytes } from '../payment-id.js';
import type { Payment } from '../storage/payment.entity.js';
import { selectPayments } from '../storage/select-payments.js';
import { sqlTime } from '../storage/sql-time.js';
import { indexRanges } from './index-ranges.js';
import type { FilterQuery } from './payment-queries.dto.js';
import { endOf, startOf } from './time-range.js';

const NEWEST_FIRST = 'ORDER BY payment_date DESC, payment_id DESC';
const ROWS_PER_READ = 500;

export interface Filter extends FilterQuery {
  referenceInAnyCase?: string;
}

export interface Total {
  day: string;
  currency: string | null;
  status: string;
  count: number;
  amount: string;
}

/** Reads many payments, newest first, in a time that does not depend on the size of the table. */
@Injectable()
export class PaymentLists {
  constructor(private readonly database: Database) {}

  /** `after` is the id of the last payment of the page before. */
  async page(filter: Filter, limit: number, after?: string): Promise<Payment[]> {
    const conditions = [...conditionsOf(filter), ...(after ? [await this.olderThan(after)] : [])];
    const ranges = await indexRanges(this.database, {
      reference: filter.payment_ref_no || filter.referenceInAnyCase,
      mode: filter.payment_mode,
      status: filter.status?.trim().toLowerCase(),
    });
    if (ranges.length === 0) return [];
    const heads = ranges.map(
      (range) => `(SELECT payment_id, payment_date FROM payments ${[range, ...conditions].join(' AND ')}
                   ${NEWEST_FIRST} LIMIT ${limit})`,
    );
    const newest = `SELECT payment_id FROM (${heads.join(' UNION ALL ')}) AS ranges ${NEWEST_FIRST} LIMIT ${limit}`;
    return this.database.run(async (manager) => {
      const ids = (await manager.query<{ payment_id: string }[]>(newest)).map((row) => row.payment_id);
      if (ids.length === 0) return [];
      return selectPayments(manager, `WHERE payment_id IN (${ids.join()}) ${NEWEST_FIRST}`);
    });
  }

  /** Every match, holding no connection between two pages. */
  async *pages(filter: Filter): AsyncGenerator<Payment[]> {
    let page = await this.page(filter, ROWS_PER_READ);
    yield page;
    while (page.length === ROWS_PER_READ) {
      page = await this.page(filter, ROWS_PER_READ, page.at(-1)!.id);
      yield page;
    }
  }

  /** By UTC day, for the days in which `from` and `to` fall and those between. */
  async totals(from: Date, to: Date): Promise<Total[]> {
    const rows = await this.database.query<Total[]>(
      `SELECT CAST(day AS CHAR) AS day, currency, status, SUM(payments) AS count, SUM(amount) AS amount
       FROM payment_totals AS totals WHERE totals.day BETWEEN ? AND ?
       GROUP BY totals.day, currency, status HAVING count > 0 ORDER BY totals.day DESC, currency, status`,
      [from, to].map((time) => time.toISOString().slice(0, 10)),
    );
    return rows.map((row) => ({ ...row, currency: row.currency || null, count: Number(row.count) }));
  }

  /** Adopted rows without a date come last. */
  private async olderThan(id: string): Promise<string> {
    const [last] = await this.database.query<{ payment_id: string; date: string | null }[]>(
      'SELECT payment_id, CAST(payment_date AS CHAR) AS date FROM payments WHERE id = ?',
      [idToBytes(id)],
    );
    if (!last) throw new Problem(400, 'cursor must be the next_cursor of an earlier page');
    const earlierInThatSecond = `payment_date <=> ${escape(last.date)} AND payment_id < ${last.payment_id}`;
    if (last.date === null) return earlierInThatSecond;
    return `(${earlierInThatSecond} OR payment_date < ${escape(last.date)} OR payment_date IS NULL)`;
  }
}

function conditionsOf({ from, to, payment_ref_no }: Filter): string[] {
  const conditions: string[] = [];
  if (from) conditions.push(`payment_date >= ${sqlTime(startOf(from))}`);
  if (to) conditions.push(`payment_date <= ${sqlTime(endOf(to))}`);
  if (payment_ref_no)
    conditions.push(`CAST(payment_ref_no AS BINARY) = ${escape(Buffer.from(payment_ref_no))}`);
  return conditions;
}
