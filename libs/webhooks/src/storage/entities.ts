import { Column, Entity, PrimaryGeneratedColumn } from 'typeorm';

// Properties are named as their columns, so these classes also describe the rows of plain SQL.

@Entity('webhook_events')
export class WebhookEvent {
  @PrimaryGeneratedColumn({ type: 'bigint' }) seq!: string;
  @Column('binary') id!: Buffer;
  @Column('varchar') source!: string;
  @Column('varchar') scheme!: string;
  @Column('varchar') delivery_id!: string;
  @Column('varchar', { nullable: true }) event_type!: string | null;
  @Column('binary', { nullable: true }) payment_id!: Buffer | null;
  @Column('datetime') received_at!: Date;
  /** The queue message that stored it. Only that one publishes it, however often either is repeated. */
  @Column('varbinary') message_id!: Buffer;
  @Column('int') bytes!: number;
  @Column('mediumtext') headers!: string;
  @Column('longblob') body!: Buffer;
  @Column('text', { nullable: true }) query!: string | null;
}

@Entity('outbound_endpoints')
export class Endpoint {
  @PrimaryGeneratedColumn() seq!: number;
  @Column('varchar') id!: string;
  @Column('varchar') url!: string;
  /** Patterns, separated by commas. */
  @Column('text') event_types!: string;
  @Column('varchar', { nullable: true }) description!: string | null;
  /** A deleted one stays until its deliveries are pruned. */
  @Column('varchar') status!: 'enabled' | 'disabled' | 'deleted';
  @Column('varchar', { nullable: true }) disabled_reason!: 'gone' | 'failing' | 'operator' | null;
  @Column('datetime', { nullable: true }) disabled_at!: Date | null;
  @Column('datetime', { nullable: true }) failing_since!: Date | null;
  @Column('varbinary') secret!: Buffer;
  @Column('varbinary', { nullable: true }) previous_secret!: Buffer | null;
  @Column('datetime', { nullable: true }) previous_secret_expires_at!: Date | null;
  /** The number of its next turn that has not begun. */
  @Column('bigint') turn!: string;
  @Column('datetime') created_at!: Date;
}

export const DELIVERY_STATUSES = ['pending', 'succeeded', 'failed'] as const;
export type DeliveryStatus = (typeof DELIVERY_STATUSES)[number];

@Entity('outbound_deliveries')
export class Delivery {
  @PrimaryGeneratedColumn({ type: 'bigint' }) seq!: string;
  @Column('int') endpoint!: number;
  @Column('varchar') event_id!: string;
  @Column('varchar') event_type!: string;
  @Column('varchar') status!: DeliveryStatus;
  @Column('int') attempts!: number;
  /** Its place in the retry schedule, which a replay starts anew. */
  @Column('tinyint') failures!: number;
  @Column('datetime') created_at!: Date;
  @Column('datetime', { nullable: true }) next_attempt_at!: Date | null;
  @Column('mediumtext') body!: string;
}

@Entity('outbound_attempts')
export class Attempt {
  @PrimaryGeneratedColumn({ type: 'bigint' }) seq!: string;
  @Column('int') endpoint!: number;
  @Column('bigint') delivery!: string;
  @Column('datetime') started_at!: Date;
  @Column('int') duration_ms!: number;
  @Column('smallint', { nullable: true }) status_code!: number | null;
  @Column('varchar', { nullable: true }) error!: string | null;
  @Column('varchar', { nullable: true }) response!: string | null;
}
