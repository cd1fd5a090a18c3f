import { Column, Entity, Index, PrimaryColumn } from 'typeorm';
import { AS_JSON, AS_TEXT } from '../model/transformers.js';

const ASCII = { charset: 'ascii', collation: 'ascii_general_ci' };
const MONEY = { precision: 17, scale: 4 };
const PROVIDERS_ID = { length: 255, transformer: AS_TEXT };

export const MOVEMENT_KINDS = [
  'payment',
  'payment_reversal',
  'refund',
  'refund_reversal',
  'dispute',
  'dispute_reversal',
  'fee',
] as const;

export type MovementKind = (typeof MOVEMENT_KINDS)[number];

/** The `payment_id` of a fee that belongs to no payment. An adopted table can have a row 0, and rows below it. */
export const WITHOUT_PAYMENT = '-9223372036854775808';

/**
 * One time that money moved. Only `payout` is ever changed. While a payment is `recorded`, its own row in `payments`
 * stands for its first movement, unless that had to be booked after a closed period.
 */
@Entity('payment_movements')
@Index('by_time', ['booked_at', 'payment_id', 'number'])
@Index('by_payout', ['payout', 'booked_at', 'payment_id', 'number'])
@Index('by_source', ['source_id'])
export class Movement {
  @PrimaryColumn('bigint')
  payment_id!: string;

  /**
   * 0 for a recorded payment's first movement, and a hash of the provider's id for a fee. Otherwise it is twice the
   * sequence of the event that tells of the movement, plus one if that event tells of a second.
   */
  @PrimaryColumn('bigint')
  number!: string;

  @Column('enum', { enum: MOVEMENT_KINDS })
  kind!: MovementKind;

  /** Money in is positive. */
  @Column('decimal', { ...MONEY })
  amount!: string;

  @Column('char', { length: 3, ...ASCII, nullable: true })
  currency!: string | null;

  @Column('datetime')
  booked_at!: Date;

  @Column('varchar', { length: 32, ...ASCII, nullable: true })
  provider!: string | null;

  /** The provider's id of the charge, the refund, the dispute or the fee, by which a payout names it. */
  @Column('varbinary', { ...PROVIDERS_ID, nullable: true })
  source_id!: string | null;

  /** The provider's id of the payout. */
  @Column('varbinary', { ...PROVIDERS_ID, nullable: true })
  payout!: string | null;
}

/** The movements of one period and group. See `SumsTable`. */
@Entity('payment_movement_sums')
export class MovementSum {
  @PrimaryColumn('int') span!: number;
  @PrimaryColumn('int') period!: number;
  @PrimaryColumn('char', { length: 3, ...ASCII }) currency!: string;
  @PrimaryColumn('varchar', { length: 20, ...ASCII }) kind!: string;
  @PrimaryColumn('varchar', { length: 32, ...ASCII }) provider!: string;
  @PrimaryColumn('varchar', { length: 64, ...ASCII }) client!: string;
  @PrimaryColumn('varchar', { length: 255 }) payment_mode!: string;
  @Column('bigint') movements!: string;
  @Column('decimal', { precision: 38, scale: 4 }) amount!: string;
}

/** The one row that says what is closed. Each booking locks it in shared mode until its commit, and closing waits for those. */
@Entity('payment_books')
export class BooksRow {
  @PrimaryColumn('tinyint')
  id!: number;

  /** In seconds since 1970, always at the start of a quarter hour. No movement is booked before it any more. */
  @Column('bigint')
  closed_until!: string;

  /** The last closed day, in the zone `tz`. */
  @Column('char', { length: 10, ...ASCII, nullable: true })
  through!: string | null;

  @Column('varchar', { length: 64, ...ASCII, nullable: true })
  tz!: string | null;

  @Column('datetime', { precision: 3, nullable: true })
  closed_at!: Date | null;
}

/** A copy of each dispute in `payments.dispute`, by which they are listed. */
@Entity('payment_disputes')
@Index('by_time', ['opened_at', 'payment_id', 'sequence'])
@Index('by_status', ['status', 'opened_at', 'payment_id', 'sequence'])
export class DisputeRow {
  @PrimaryColumn('bigint') payment_id!: string;
  @PrimaryColumn('varbinary', { ...PROVIDERS_ID }) provider_id!: string;

  /** That of the first event that told of it. */
  @Column('int', { unsigned: true }) sequence!: number;
  @Column('varchar', { length: 255 }) status!: string;
  @Column('datetime', { precision: 3 }) opened_at!: Date;
}

@Entity('payment_payouts')
@Index('by_arrival', ['arrived_at', 'number'])
@Index('by_provider_id', ['provider_id'])
export class Payout {
  /** A hash of the provider's name and its id of the payout. */
  @PrimaryColumn('bigint') number!: string;
  @Column('varchar', { length: 32, ...ASCII }) provider!: string;
  @Column('varbinary', { ...PROVIDERS_ID }) provider_id!: string;
  @Column('decimal', { ...MONEY }) amount!: string;
  @Column('char', { length: 3, ...ASCII }) currency!: string;
  @Column('datetime') arrived_at!: Date;

  /** What its movements add up to, for each kind that it has. */
  @Column('text', { transformer: AS_JSON }) sums!: Partial<Record<MovementKind, string>>;
}
