import { Injectable } from '@nestjs/common';
import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { Between } from 'typeorm';
import { Database, type Period, sqlValue } from '#platform';
import { STORED_STATUSES } from '#topology';
import { WallClock } from '../model/wall-clock.js';
import { countedRows, type Interval } from './counted-rows.js';
import { fromRowsAlone, type IntervalParts, splitInterval } from './interval-parts.js';
import { readOldChanges } from './old-totals.js';
import { DAY_SECONDS, PaymentTotal, periodOf, UTC_DAYS } from './payment-total.entity.js';

const DEFAULT_DAYS = 31;
/** MySQL gives one statement one core, so a long period is read in parts. */
const STATEMENTS_AT_ONCE = 4;
const LAST_SECOND = Date.UTC(9999, 11, 30) / 1000;

export class Total {
  @ApiProperty({ format: 'date', description: 'In the zone `tz`' })
  day!: string;

  @ApiProperty({ type: String, nullable: true })
  currency!: string | null;

  @ApiProperty({ enum: STORED_STATUSES })
  status!: string;

  @ApiPropertyOptional({ type: String, nullable: true, description: 'Only with `group_by=payment_mode`' })
  payment_mode?: string | null;

  @ApiProperty({ type: 'integer' })
  count!: number;

  @ApiProperty({
    example: '5000.2500',
    description: 'Of a payment that was captured in part, only that part',
  })
  amount!: string;

  @ApiProperty({ example: '0.0000', description: 'The refunds made on this day, of payments of any day' })
  refunded!: string;
}

type TotalRow = Omit<Total, 'day' | 'refunded'> & { day: number; refunds: string };

/** A day of the caller's zone, counted from the start of 1970, and how to sum it up. */
type LocalDay = IntervalParts & { day: number };

/** Reads the totals of any period by the days of any zone, in a time that depends on the number of days. */
@Injectable()
export class PaymentTotals {
  constructor(private readonly database: Database) {}

  /** Newest first. Without an end the period ends with today, and without a start it has 31 days. */
  async byDay(period: Period, { byMode = false } = {}): Promise<Total[]> {
    const days = await this.daysWithPayments(period);
    days.sort((a, b) => b.day - a.day);
    const step = Math.max(Math.ceil(days.length / STATEMENTS_AT_ONCE), DEFAULT_DAYS);
    const reads: Promise<TotalRow[]>[] = [];
    for (let at = 0; at < days.length; at += step) {
      reads.push(this.database.query<TotalRow[]>(totalsSql(days.slice(at, at + step), byMode)));
    }
    const rows = (await Promise.all(reads)).flat();
    const dates = new Map(
      days.map(({ day }) => [day, new Date(day * DAY_SECONDS * 1000).toJSON().slice(0, 10)]),
    );
    return rows.map(({ day, currency, status, payment_mode, count, amount, refunds }) => ({
      day: dates.get(Number(day))!,
      currency: currency || null,
      status,
      payment_mode: byMode ? payment_mode || null : undefined,
      count: Number(count),
      amount,
      refunded: refunds,
    }));
  }

  /** Days far from any payment are left out, so a period of centuries costs no more than its payments do. */
  private async daysWithPayments(period: Period): Promise<LocalDay[]> {
    const clock = new WallClock(period.zone);
    const startOfDay = (day: number): number => clock.toMoment(day * DAY_SECONDS * 1000) / 1000;
    const lastMoment = period.end ? +period.end - 1 : Date.now();
    const lastDay = Math.floor((lastMoment / 1000 + period.zone.offset(lastMoment) * 60) / DAY_SECONDS);
    const start = period.start ? +period.start / 1000 : startOfDay(lastDay + 1 - DEFAULT_DAYS);
    const end = Math.min(period.end ? +period.end / 1000 : startOfDay(lastDay + 1), LAST_SECOND);

    const outdated = new Set((await this.database.run(readOldChanges)).map(({ day }) => day));
    const utcDays = [...(await this.utcDaysWithTotals({ start, end })), ...outdated];
    const around = (day: number): number[] => [day - 1, day, day + 1];
    return [...new Set(utcDays.flatMap(around))].flatMap((day): LocalDay[] => {
      const interval = { start: Math.max(startOfDay(day), start), end: Math.min(startOfDay(day + 1), end) };
      if (interval.start >= interval.end) return [];
      const isOutdated = around(day).some((each) => outdated.has(each));
      return [{ day, ...(isOutdated ? fromRowsAlone(interval) : splitInterval(interval)) }];
    });
  }

  private async utcDaysWithTotals({ start, end }: Interval): Promise<number[]> {
    const rows = await this.database.run((manager) =>
      manager
        .createQueryBuilder(PaymentTotal, 'total')
        .select('total.period', 'period')
        .distinct()
        .where({
          ...UTC_DAYS,
          period: Between(periodOf(start, UTC_DAYS), periodOf(end, UTC_DAYS)),
        })
        .getRawMany<{ period: number }>(),
    );
    return rows.map(({ period }) => period);
  }
}

/** A day is in one statement, so that what is added and what is taken away are read at the same moment. */
function totalsSql(days: LocalDay[], byMode: boolean): string {
  const group = `currency, status${byMode ? ', payment_mode' : ''}`;
  const sumUp = (source: string): string => `
    SELECT day, ${group}, SUM(sign * payments) AS count, SUM(sign * amount) AS amount, SUM(sign * refunded) AS refunds
    FROM ${source} GROUP BY day, ${group}`;

  const periods = days.flatMap(({ day, periods }) =>
    periods.map(({ span, shift, period, sign }) => [day, span, shift, period, sign]),
  );
  const columns = ['day', 'span', 'shift', 'period', 'sign'].map(
    (name, index) => `${name} INT PATH '$[${index}]'`,
  );
  const kept = sumUp(`
    JSON_TABLE(${sqlValue(JSON.stringify(periods))}, '$[*]' COLUMNS (${columns.join()})) AS parts
    STRAIGHT_JOIN payment_totals_by_period AS totals
      ON totals.span = parts.span AND totals.shift = parts.shift AND totals.period = parts.period`);
  const counted = days.flatMap(({ day, remainders }) =>
    remainders.map(({ sign, ...interval }) =>
      sumUp(
        `(SELECT ${day} AS day, ${sign} AS sign) AS part CROSS JOIN (${countedRows(interval)}) AS counted`,
      ),
    ),
  );
  const both = `SELECT day, ${group}, 1 AS sign, count AS payments, amount, refunds AS refunded
    FROM (${[kept, ...counted].join(' UNION ALL ')}) AS sources`;
  return `${counted.length > 0 ? sumUp(`(${both}) AS sums`) : kept}
    HAVING count <> 0 OR refunds <> 0 ORDER BY day DESC, ${group}`;
}
