import { Column, Entity, PrimaryColumn } from 'typeorm';

/** The sums of one period, currency, status and mode. They change in the same transaction as the payments. */
@Entity('payment_totals_by_period')
export class PaymentTotal {
  @PrimaryColumn('int')
  span!: number;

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
