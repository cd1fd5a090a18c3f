import { Injectable } from '@nestjs/common';
import { Database, followsSql, invalidCursor, type Page, parsePeriod, readPage, sqlValue } from '#platform';
import { idDigits, idFromBytes } from '../model/payment-id.js';
import { toDateText } from '../model/payment-sql.js';
import {
  DAY_SECONDS,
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
    let intervals = [period];
    const groups = groupFilterSql(filter);
    if (groups && indexFor(filter) === 'by_time') {
      for (const span of [DAY_SECONDS, QUARTER_HOUR_SECONDS]) {
        intervals = await this.narrow(intervals, span, groups, limit);
        if (intervals.length === 0) return [];
      }
    }
    const select = (source: MovementSource): string => {
      const { booked_at, payment_id, number } = source;
      const within = intervals.map((interval) => withinSql(booked_at, interval));
      const conditions = [matchesSql(source, filter), `(${within.join(' OR ')})`];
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
   * No index finds a rare currency or client, but the sums tell in which periods of a span the next `limit` matches
   * lie. `groups` is SQL about the sums, and intervals come newest first.
   */
  private async narrow(
    intervals: Interval[],
    span: number,
    groups: string,
    limit: number,
  ): Promise<Interval[]> {
    const within = intervals.map(
      ({ start, end }) => `period BETWEEN ${Math.floor(start / span)} AND ${Math.floor((end - 1) / span)}`,
    );
    const rows = await this.database.query<{ period: number; count: string }[]>(
      `SELECT period, SUM(movements) AS count FROM ${MOVEMENT_SUMS.name}
       WHERE span = ${span} AND (${within.join(' OR ')}) AND movements > 0 AND ${groups}
       GROUP BY period ORDER BY period DESC LIMIT ${limit + 1}`,
    );
    const narrowed: Interval[] = [];
    let matches = 0;
    for (const [index, { period, count }] of rows.entries()) {
      const start = Math.max(period * span, intervals.at(-1)!.start);
      const end = Math.min((period + 1) * span, intervals[0].end);
      if (narrowed.at(-1)?.start === end) narrowed.at(-1)!.start = start;
      else narrowed.push({ start, end });
      // The page before may have had all the matches of the newest period.
      if (index > 0 && (matches += Number(count)) >= limit) break;
    }
    return narrowed;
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
