import { Column, Entity, Index, PrimaryColumn } from 'typeorm';
import { OPERATION_STATUSES, type OperationStatus } from '#topology';
import { AS_JSON, AS_TEXT } from './transformers.js';

export const OPERATION_KINDS = ['charge', 'capture', 'cancel', 'refund', 'complete'] as const;
export type OperationKind = (typeof OPERATION_KINDS)[number];

const ASCII = { charset: 'ascii', collation: 'ascii_general_ci' };

/** The `payment_id` of a refund that was rejected because there is no such payment. */
export const NO_PAYMENT = '0';

/** Something that Paybelt asks of a provider, and follows until its outcome is known. A charge has its payment's id. */
@Entity('payment_operations')
@Index('by_id', ['id'])
@Index('by_status', ['kind', 'status', 'created_at'])
@Index('by_due_time', ['provider', 'due_at'])
export class Operation {
  @PrimaryColumn('bigint')
  payment_id!: string;

  @PrimaryColumn('char', { length: 44, charset: 'ascii', collation: 'ascii_bin' })
  id!: string;

  @Column('enum', { enum: OPERATION_KINDS })
  kind!: OperationKind;

  /** `queued` waits for its payment's outcome, and `pending` is with the runner. */
  @Column('enum', { enum: OPERATION_STATUSES })
  status!: OperationStatus;

  @Column('varchar', { length: 500, nullable: true })
  status_reason!: string | null;

  @Column('decimal', { precision: 17, scale: 4, nullable: true })
  amount!: string | null;

  @Column('varchar', { length: 500, nullable: true })
  reason!: string | null;

  /** A refund's metadata, or the details that the return page passed on for a completion. */
  @Column('mediumtext', { nullable: true, transformer: AS_JSON })
  metadata!: Record<string, string> | null;

  /** Null if no client asked for it, as for a refund that was made at the provider. */
  @Column('varchar', { length: 64, nullable: true })
  client!: string | null;

  /** The key that decided a refund by hand, or asked for a cancellation in order to mark the payment as failed. */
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

  /** The payment's provider. Null until the operation is first due. */
  @Column('varchar', { length: 32, ...ASCII, nullable: true })
  provider!: string | null;

  /** When the runner is to send or check it next. Set exactly while the status is `pending`. */
  @Column('datetime', { precision: 3, nullable: true })
  due_at!: Date | null;

  /** Counts the due times, from 0. A message names the turn that it prompts. */
  @Column('int', { unsigned: true, default: 0 })
  turn!: number;

  /**
   * Why it may have been sent although `started_at` is null. `restored`: it had no message, as after a restore.
   * `resent`: it may have been asked for before, under a row that MySQL has lost.
   */
  @Column('enum', { enum: ['restored', 'resent'], nullable: true })
  doubt!: 'restored' | 'resent' | null;
}
