import { Column, Entity, PrimaryColumn } from 'typeorm';

export const DAY_SECONDS = 86_400;
export const HOUR_SECONDS = 3600;
export const QUARTER_HOUR_SECONDS = 900;
export const SECONDS_BETWEEN_SHIFTS = 4 * HOUR_SECONDS;

/** One way of cutting time into periods. Period n starts `n × span + shift` seconds after the start of 1970. */
export interface Grid {
  span: number;
  shift: number;
}

export const UTC_DAYS: Grid = { span: DAY_SECONDS, shift: 0 };

/**
 * Each payment is counted once in each of these: in days that start at 00:00, 04:00 and so on in UTC, in hours, and
 * in quarter hours. A day in any zone is then one of those days, with at most three short periods at either end.
 */
export const GRIDS: readonly Grid[] = [
  ...[0, 1, 2, 3, 4, 5].map((step) => ({ span: DAY_SECONDS, shift: step * SECONDS_BETWEEN_SHIFTS })),
  { span: HOUR_SECONDS, shift: 0 },
  { span: QUARTER_HOUR_SECONDS, shift: 0 },
];

/** The period in which a moment falls, which is given in seconds since 1970. */
export function periodOf(moment: number, { span, shift }: Grid): number {
  return Math.floor((moment - shift) / span);
}

/** The sums of one period, currency, status and mode. They change in the same transaction as the payments. */
@Entity('payment_totals_by_period')
export class PaymentTotal implements Grid {
  @PrimaryColumn('int')
  span!: number;

  @PrimaryColumn('int')
  shift!: number;

  @PrimaryColumn('int')
  period!: number;

  /** Empty for payments without one. */
  @PrimaryColumn('char', { length: 3, charset: 'ascii', collation: 'ascii_general_ci' })
  currency!: string;

  @PrimaryColumn('varchar', { length: 20, charset: 'ascii', collation: 'ascii_general_ci' })
  status!: string;

  /** Empty for adopted rows without one. Its collation merges `Cash` and `CASH`, as the list's filter does. */
  @PrimaryColumn('varchar', { length: 255 })
  payment_mode!: string;

  @Column('bigint')
  payments!: string;

  @Column('decimal', { precision: 38, scale: 4 })
  amount!: string;

  /** The refunds that were made in this period, whenever their payments were. */
  @Column('decimal', { precision: 38, scale: 4 })
  refunded!: string;
}
