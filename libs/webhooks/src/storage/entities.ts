// Properties are named as their columns, so these classes also describe the rows of the hot paths' plain SQL.
import { Column, Entity, Index, PrimaryGeneratedColumn } from 'typeorm';
import { EventSubscription } from '#payments';

const TIME = { precision: 3 };
const OPTIONAL_TIME = { precision: 3, nullable: true };

/** A received webhook. */
@Entity('webhook_events')
@Index('by_id', ['id'], { unique: true })
@Index('by_source', ['source', 'seq'])
@Index('by_type', ['source', 'event_type', 'seq'])
@Index('by_payment', ['payment_id', 'seq'])
export class WebhookEvent {
  /** Its position, which rises in the order of commits, so that the table is a log that a cursor can follow. */
  @PrimaryGeneratedColumn({ type: 'bigint' }) seq!: string;
  @Column('binary', { length: 16 }) id!: Buffer;
  @Column('varchar', { length: 64 }) source!: string;
  @Column('varchar', { length: 16 }) scheme!: string;
  @Column('varchar') delivery_id!: string;
  @Column('varchar', { nullable: true }) event_type!: string | null;
  @Column('binary', { length: 20, nullable: true }) payment_id!: Buffer | null;
  @Column('datetime', TIME) received_at!: Date;
  /** The queue message that stored it. */
  @Column('varbinary', { length: 255 }) message_id!: Buffer;
  @Column('int', { unsigned: true }) bytes!: number;
  @Column('mediumtext') headers!: string;
  @Column('longblob') body!: Buffer;
  @Column('text', { nullable: true }) query!: string | null;
  /** When its body and query were erased, because they are about a redacted payment. */
  @Column('datetime', OPTIONAL_TIME) redacted_at!: Date | null;
}

@Entity('webhook_subscriptions')
export class WebhookSubscription extends EventSubscription {}

export const ENDPOINT_STATUSES = ['enabled', 'disabled', 'deleted'] as const;
export const DISABLED_REASONS = ['gone', 'failing', 'operator'] as const;

export interface OldSecret {
  /** Encrypted, in base64. */
  sealed: string;
  /** Milliseconds since 1970. */
  expiresAt: number;
}

@Entity('outbound_endpoints')
@Index('by_id', ['id'], { unique: true })
export class Endpoint {
  @PrimaryGeneratedColumn() seq!: number;
  @Column('varchar', { length: 32 }) id!: string;
  @Column('varchar', { length: 2048 }) url!: string;
  @Column('simple-array') event_types!: string[];
  /** Patterns of the received webhooks that it gets, or null for none. */
  @Column('simple-json', { nullable: true }) webhook_topics!: string[] | null;
  @Column('varchar', { nullable: true }) description!: string | null;
  /** A deleted endpoint's row stays until its deliveries are pruned. */
  @Column('enum', { enum: ENDPOINT_STATUSES }) status!: (typeof ENDPOINT_STATUSES)[number];
  @Column('varchar', { length: 16, nullable: true })
  disabled_reason!: (typeof DISABLED_REASONS)[number] | null;
  @Column('datetime', OPTIONAL_TIME) disabled_at!: Date | null;
  @Column('datetime', OPTIONAL_TIME) failing_since!: Date | null;
  /** Encrypted. */
  @Column('varbinary', { length: 255 }) secret!: Buffer;
  /** Earlier secrets, which sign too until their overlap ends. */
  @Column('simple-json', { nullable: true }) old_secrets!: OldSecret[] | null;
  /** An encrypted JSON object. */
  @Column('blob', { nullable: true }) headers!: Buffer | null;
  @Column('simple-array', { nullable: true }) header_names!: string[] | null;
  /** The events up to this cursor of the event log have their deliveries. */
  @Column('bigint', { default: 0 }) event_cursor!: string;
  /** The same for the received webhooks. */
  @Column('bigint', { default: 0 }) webhook_cursor!: string;
  /** The end of the pause that the receiver last asked for. */
  @Column('datetime', OPTIONAL_TIME) paused_until!: Date | null;
  /** Calls a second when that pause ends. The limit then rises with time. */
  @Column('double', { nullable: true }) rate_limit!: number | null;
  /** Rises with each change that an operator makes. */
  @Column('int', { default: 0 }) revision!: number;
  /** The processor that holds the endpoint's lease, and when that lapses. */
  @Column('varchar', { length: 16, nullable: true }) served_by!: string | null;
  @Column('datetime', OPTIONAL_TIME) served_until!: Date | null;
  @Column('datetime', TIME) created_at!: Date;
}

export const DELIVERY_STATUSES = ['pending', 'succeeded', 'failed'] as const;
export type DeliveryStatus = (typeof DELIVERY_STATUSES)[number];

/** One event, or one received webhook, for one endpoint. */
@Entity('outbound_deliveries')
@Index('by_event', ['event_id', 'endpoint'], { unique: true })
@Index('by_endpoint', ['endpoint', 'seq'])
@Index('by_due', ['endpoint', 'status', 'next_attempt_at', 'seq'])
export class Delivery {
  @PrimaryGeneratedColumn({ type: 'bigint' }) seq!: string;
  @Column('int') endpoint!: number;
  @Column({ type: 'varchar', length: 100, charset: 'ascii', collation: 'ascii_bin' }) event_id!: string;
  @Column('varchar', { length: 100 }) event_type!: string;
  @Column('enum', { enum: DELIVERY_STATUSES, default: 'pending' }) status!: DeliveryStatus;
  @Column('int', { unsigned: true, default: 0 }) attempts!: number;
  /** Its place in the retry schedule, which a replay starts again. */
  @Column('tinyint', { unsigned: true, default: 0 }) failures!: number;
  @Column('datetime', TIME) created_at!: Date;
  @Column('datetime', OPTIONAL_TIME) next_attempt_at!: Date | null;
  /** Empty for an event of the log and for a received webhook, so that no copy of a payer's name is kept here. */
  @Column('mediumtext') body!: string;
}

@Entity('outbound_attempts')
@Index('by_endpoint', ['endpoint', 'seq'])
@Index('by_delivery', ['delivery', 'seq'])
export class Attempt {
  @PrimaryGeneratedColumn({ type: 'bigint' }) seq!: string;
  @Column('int') endpoint!: number;
  @Column('bigint') delivery!: string;
  @Column('datetime', TIME) started_at!: Date;
  @Column('int', { unsigned: true }) duration_ms!: number;
  @Column('smallint', { unsigned: true, nullable: true }) status_code!: number | null;
  @Column('varchar', { length: 100, nullable: true }) error!: string | null;
  @Column('varchar', { length: 500, nullable: true }) response!: string | null;
}

/** A replay or an erasure that is too long for one request. `TaskList` works through these rows. */
@Entity('webhook_tasks')
export class WebhookTask {
  @PrimaryGeneratedColumn({ type: 'bigint' }) seq!: string;
  @Column('varchar', { length: 16 }) kind!: 'replay' | 'erasure';
  /** Where the next step begins. */
  @Column('simple-json') state!: object;
}
