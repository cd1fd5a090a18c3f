import { Column, Entity, Index, PrimaryColumn } from 'typeorm';
import { REFUND_STATUSES, type RefundStatus } from '#topology';
import { AS_JSON, AS_TEXT } from './transformers.js';

export const OPERATION_KINDS = ['charge', 'capture', 'cancel', 'refund'] as const;
export type OperationKind = (typeof OPERATION_KINDS)[number];

/** The `payment_id` of a refund that was rejected because there is no such payment. */
export const NO_PAYMENT = '0';

/**
 * Something that Paybelt asks of a provider, and then follows until its outcome is known. A charge's start and
 * outcome are columns of its payment, so it gets a row here only to hold `acknowledged_at`.
 */
@Entity('payment_operations')
@Index('by_id', ['id'])
@Index('by_status', ['kind', 'status', 'created_at'])
export class Operation {
  @PrimaryColumn('bigint')
  payment_id!: string;

  @PrimaryColumn('char', { length: 44, charset: 'ascii', collation: 'ascii_bin' })
  id!: string;

  @Column('enum', { enum: OPERATION_KINDS })
  kind!: OperationKind;

  /** `queued` waits for its payment's outcome, and `pending` is with the runner. */
  @Column('enum', { enum: REFUND_STATUSES })
  status!: RefundStatus;

  @Column('varchar', { length: 500, nullable: true })
  status_reason!: string | null;

  @Column('decimal', { precision: 17, scale: 4, nullable: true })
  amount!: string | null;

  @Column('varchar', { length: 500, nullable: true })
  reason!: string | null;

  @Column('mediumtext', { nullable: true, transformer: AS_JSON })
  metadata!: Record<string, string> | null;

  /** Null if no client asked for it, as for a refund that was made at the provider. */
  @Column('varchar', { length: 64, nullable: true })
  client!: string | null;

  /** Who decided a refund by hand, or asked for a cancellation in order to mark the payment as failed. */
  @Column('varchar', { length: 64, nullable: true })
  operator!: string | null;

  @Column('varbinary', { length: 255, nullable: true, transformer: AS_TEXT })
  provider_id!: string | null;

  @Column('datetime', { precision: 3 })
  created_at!: Date;

  @Column('datetime', { precision: 3 })
  updated_at!: Date;

  /** Set before it is first sent, so the provider's key is no older than this. On the queue's clock. */
  @Column('datetime', { precision: 3, nullable: true })
  started_at!: Date | null;

  /** When the provider last said that it is in progress, or a check first failed while it was unsent. On the queue's clock. */
  @Column('datetime', { precision: 3, nullable: true })
  acknowledged_at!: Date | null;
}
