import { Column, Entity, PrimaryColumn } from 'typeorm';

export const DAY_SECONDS = 86_400;
export const QUARTER_HOUR_SECONDS = 900;

/**
 * Each payment is counted once for each of these lengths of time, in seconds. A day in any time zone is then a UTC
 * day with a few shorter periods added and taken away.
 */
export const SPANS = [DAY_SECONDS, 14_400, 3600, QUARTER_HOUR_SECONDS] as const;

/** The sums of one period, currency, status and mode. They change in the same transaction as the payments. */
@Entity('payment_totals_by_period')
export class PaymentTotal {
  /** One of `SPANS`. */
  @PrimaryColumn('int')
  span!: number;

  /** The period starts `period × span` seconds after the start of 1970, in UTC. */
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
