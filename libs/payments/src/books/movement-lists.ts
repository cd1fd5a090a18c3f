import { Injectable } from '@nestjs/common';
import { Database, followsSql, invalidCursor, type Page, parsePeriod, readPage, sqlValue } from '#platform';
import { idDigits, idFromBytes } from '../model/payment-id.js';
import { toDateText } from '../model/payment-sql.js';
import {
  FIRST_SECOND,
  type Interval,
  intervalOf,
  QUARTER_HOUR_SECONDS,
  secondsSql,
  withinSql,
} from '../totals/sums-table.js';
import { groupFilterSql, indexFor, matchesSql } from './movement-filter.js';
import { MOVEMENT_SOURCES, MOVEMENT_SUMS, type MovementSource } from './movement-sources.js';
import type { MovementFilter, MovementListQuery, MovementView } from './movements.dto.js';

const ROWS_PER_READ = 500;
const CURSOR = /^(-?\d{1,11})\.(-?\d{1,19})\.(\d{1,19})$/;

/** A place in the order of movements. */
interface Position {
  /** When it is booked, in seconds since 1970. */
  moment: string;
  payment_id: string;
  number: string;
}

type MovementRow = Position &
  Omit<MovementView, 'id' | 'booked_at' | 'payment' | 'payout'> & {
    payment: Buffer | null;
    payout: Buffer | null;
  };

/** Reads movements, newest first. */
@Injectable()
export class MovementLists {
  constructor(private readonly database: Database) {}

  page(query: MovementListQuery): Promise<Page<MovementView>> {
    return readPage(query, {
      read: (take) => this.read(query, take, query.cursor ? positionOf(query.cursor) : undefined),
      cursorOf: ({ moment, payment_id, number }) => `${moment}.${payment_id}.${number}`,
      toItem: toView,
    });
  }

  /** Every match. It holds no connection between two pages. */
  async *pages(filter: MovementFilter): AsyncGenerator<MovementView[]> {
    let rows: MovementRow[] = [];
    do {
      rows = await this.read(filter, ROWS_PER_READ, rows.at(-1));
      yield rows.map(toView);
    } while (rows.length === ROWS_PER_READ);
  }

  private async read(filter: MovementFilter, limit: number, after?: Position): Promise<MovementRow[]> {
    const period = intervalOf(parsePeriod(filter));
    if (after) period.end = Math.min(period.end, Number(after.moment) + 1);
    const busy = await this.quarterHoursWithMatches(filter, period, limit);
    const select = (source: MovementSource): string => {
      const { booked_at, payment_id, number } = source;
      const conditions = [matchesSql(source, filter), withinSql(booked_at, period)];
      if (busy)
        conditions.push(`(${busy.map((each) => withinSql(booked_at, each)).join(' OR ') || 'FALSE'})`);
      if (after) {
        const time = sqlValue(toDateText(new Date(Number(after.moment) * 1000)));
        conditions.push(followsSql([booked_at, payment_id, number], [time, after.payment_id, after.number]));
      }
      return `(SELECT ${secondsSql(booked_at)} AS moment, ${payment_id} AS payment_id, ${number} AS number,
          ${source.kind} AS kind, ${source.amount} AS amount, ${source.currency} AS currency,
          ${source.provider} AS provider, ${source.payout} AS payout,
          payment.id AS payment, payment.payment_ref_no, payment.payment_mode, payment.client
        ${source.from(indexFor(filter))} AND ${conditions.join(' AND ')}
        ORDER BY ${booked_at} DESC, ${payment_id} DESC, ${number} DESC LIMIT ${limit})`;
    };
    return this.database.query<MovementRow[]>(
      `${MOVEMENT_SOURCES.map(select).join(' UNION ALL ')}
       ORDER BY moment DESC, payment_id DESC, number DESC LIMIT ${limit}`,
    );
  }

  /**
   * No index finds a rare currency or client, but the sums tell in which quarter hours the next `limit` matches lie.
   * Undefined if an index finds the matches.
   */
  private async quarterHoursWithMatches(
    filter: MovementFilter,
    { start, end }: Interval,
    limit: number,
  ): Promise<Interval[] | undefined> {
    const groups = groupFilterSql(filter);
    if (!groups || indexFor(filter) !== 'by_time') return undefined;
    const rows = await this.database.query<{ period: number; count: string }[]>(
      `SELECT period, SUM(movements) AS count FROM ${MOVEMENT_SUMS.name}
       WHERE span = ${QUARTER_HOUR_SECONDS} AND period BETWEEN ? AND ? AND movements > 0 AND ${groups}
       GROUP BY period ORDER BY period DESC LIMIT ${limit + 1}`,
      [start, end - 1].map((seconds) => Math.floor(seconds / QUARTER_HOUR_SECONDS)),
    );
    const intervals: Interval[] = [];
    let matches = 0;
    for (const [index, { period, count }] of rows.entries()) {
      const [from, to] = [period * QUARTER_HOUR_SECONDS, (period + 1) * QUARTER_HOUR_SECONDS];
      if (intervals.at(-1)?.start === to) intervals.at(-1)!.start = from;
      else intervals.push({ start: from, end: to });
      // The page before may have had all the matches of the newest quarter hour.
      if (index > 0 && (matches += Number(count)) >= limit) break;
    }
    return intervals;
  }
}

function positionOf(cursor: string): Position {
  const [, moment, payment_id, number] = CURSOR.exec(cursor) ?? [];
  if (!number || Number(moment) < FIRST_SECOND) throw invalidCursor();
  return { moment, payment_id, number };
}

function toView(row: MovementRow): MovementView {
  const payment = row.payment && idFromBytes(row.payment);
  return {
    id: `mov_${payment ? idDigits(payment) : 'fee'}_${row.number}`,
    kind: row.kind,
    amount: row.amount,
    currency: row.currency,
    booked_at: new Date(Number(row.moment) * 1000).toISOString(),
    payment,
    payment_ref_no: row.payment_ref_no,
    payment_mode: row.payment_mode,
    provider: row.provider,
    client: row.client,
    payout: row.payout?.toString() ?? null,
  };
}
