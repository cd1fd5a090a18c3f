import { Injectable } from '@nestjs/common';
import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { DateTime } from 'luxon';
import { Clock, Database, type Period } from '#platform';
import { STORED_STATUSES } from '#topology';
import { readSums } from './read-sums.js';
import { PAYMENT_TOTALS } from './totals-change.js';

const DEFAULT_DAYS = 31;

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

/** Reads the totals of any period by the days of any zone. */
@Injectable()
export class PaymentTotals {
  constructor(
    private readonly database: Database,
    private readonly clock: Clock,
  ) {}

  /** Newest first. Without an end the period ends with today, and without a start it has 31 days. */
  async byDay({ start, end, zone }: Period, { byMode = false } = {}): Promise<Total[]> {
    const lastDay = DateTime.fromMillis(end ? +end - 1 : this.clock.now(), { zone });
    const startOfDay = (days: number): Date => lastDay.plus({ days }).startOf('day').toJSDate();
    const rows = await readSums(this.database, PAYMENT_TOTALS, {
      period: { start: start ?? startOfDay(1 - DEFAULT_DAYS), end: end ?? startOfDay(1), zone },
      unit: 'day',
      groupBy: ['currency', 'status', ...(byMode ? ['payment_mode'] : [])],
    });
    return rows.map(({ label, currency, status, payment_mode, payments, amount, refunded }) => ({
      day: label,
      currency: currency || null,
      status,
      payment_mode: byMode ? payment_mode || null : undefined,
      count: Number(payments),
      amount,
      refunded,
    }));
  }
}
