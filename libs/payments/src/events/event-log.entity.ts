import { Column, Entity, Index, PrimaryColumn } from 'typeorm';
import type { Binding } from '#queue';
import type { EventType } from '#topology';
import { AS_JSON, AS_TEXT } from '../model/transformers.js';

const ASCII = { charset: 'ascii', collation: 'ascii_general_ci' };

/**
 * One change of a payment, or a whole batch of new payments. An entry holds only what can change: the rest of
 * an event is read from the payment's row, so the log has no copy of a payer's name.
 */
@Entity('event_log')
@Index('by_payment', ['payment_id'])
export class EventLogEntry {
  /** The position of the entry's last event. Positions rise in the order of commits. */
  @PrimaryColumn('bigint')
  position!: string;

  /** The payment's row number. For a batch, the first of `payments` consecutive ones. */
  @Column('bigint')
  payment_id!: string;

  @Column('int', { unsigned: true, default: 1 })
  payments!: number;

  /** Null for a batch of several clients. */
  @Column('varchar', { length: 64, ...ASCII, nullable: true })
  client!: string | null;

  /** Null for a batch, in which each payment's event is named after its first status. */
  @Column('varchar', { length: 64, ...ASCII, nullable: true })
  type!: EventType | null;

  @Column('int', { unsigned: true, default: 0 })
  sequence!: number;

  @Column('datetime', { precision: 3, nullable: true })
  happened_at!: Date | null;

  /** The changeable fields of the payment after the change, or the whole refund for a refund's event. */
  @Column('mediumtext', { nullable: true, transformer: AS_JSON })
  data!: Record<string, unknown> | null;
}

/** The one row that hands out positions. A transaction keeps it locked until it commits. */
@Entity('event_log_head')
export class EventLogHead {
  /** Every commit needs this row, so readiness checks that it can be locked. */
  static readonly probeLock = true;

  @PrimaryColumn('tinyint')
  id!: number;

  /** The position of the last event. */
  @Column('bigint')
  position!: string;

  /** The position of the last commit, with or without events, and of the one before. */
  @Column('bigint', { default: 0 })
  commit_position!: string;

  @Column('bigint', { default: 0 })
  previous_position!: string;

  /** Each healing raises it. */
  @Column('int', { unsigned: true, default: 0 })
  epoch!: number;

  /** The server on which the last healing ended. */
  @Column('varchar', { length: 320, default: '' })
  server!: string;

  /** Above every `sequence` that a lost event can have had. */
  @Column('int', { unsigned: true, default: 0 })
  sequence_floor!: number;

  /** Signs the copies of commits in Redis. */
  @Column('char', { length: 64, ...ASCII, default: '' })
  signing_key!: string;
}

/** A subscription's cursors on its log. */
@Entity('event_subscriptions')
export class EventSubscription {
  @PrimaryColumn('varbinary', { length: 512, transformer: AS_TEXT })
  queue!: string;

  /** How far it is known to have consumed. What follows is sent again if Redis loses it. */
  @Column('bigint')
  position!: string;

  @Column('bigint', { default: 0 })
  sent!: string;

  /** How far it had been sent at `checkpoint_at`, on its queue's clock. */
  @Column('bigint', { nullable: true })
  checkpoint!: string | null;

  @Column('datetime', { precision: 3, nullable: true })
  checkpoint_at!: Date | null;

  /** Null in the row without a queue, whose position is where a subscription that is seen for the first time starts. */
  @Column('text', { nullable: true, transformer: AS_JSON })
  binding!: Binding | null;
}
