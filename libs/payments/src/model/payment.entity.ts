import { randomBytes, randomInt } from 'node:crypto';
import { ApiProperty } from '@nestjs/swagger';
import { Column, Entity, Index, PrimaryGeneratedColumn } from 'typeorm';
import { DEFAULT_CLIENT, type NextAction, STORED_STATUSES, type StoredStatus } from '#topology';
import { DisputeView, type StoredDispute } from './disputes.js';
import { idFromBytes } from './payment-id.js';
import type { CheckoutKind, ProviderData } from './provider.js';
import { AS_BOOLEAN, AS_JSON, AS_PAYMENT_ID, AS_TEXT } from './transformers.js';

const TEXT = { type: String, nullable: true };
const TIME = { ...TEXT, format: 'date-time' };
const MONEY = { ...TEXT, example: '5000.2500' };
const ASCII = { charset: 'ascii', collation: 'ascii_general_ci' };

/**
 * A stored payment. The API shows the columns that have an `@ApiProperty`, and no others. Columns that most
 * payments leave at their default cost the INSERT nothing, and each index costs every payment.
 */
@Entity('payments')
// The migration indexes only the first 12 bytes of the id, the hash of its key. TypeORM cannot declare that.
@Index('by_key', ['id', 'key_conflict'], { unique: true })
@Index('by_status', ['status', 'payment_date', 'payment_id'])
@Index('by_provider_id', ['provider_id'])
export class Payment {
  @ApiProperty({ example: 'pay_5f2b6c0e9d1a47c38e0b7a52c4d9e6f1a3b8c7d0' })
  @Column('binary', { length: 20, transformer: AS_PAYMENT_ID })
  id!: string;

  @ApiProperty({ type: 'integer', description: 'The number of its row' })
  @PrimaryGeneratedColumn({ type: 'bigint' })
  payment_id!: string;

  @ApiProperty({ type: String, enum: STORED_STATUSES })
  @Column('enum', { enum: STORED_STATUSES, default: 'recorded' })
  status!: StoredStatus;

  @ApiProperty(TEXT)
  @Column('varchar', { length: 500, nullable: true })
  status_reason!: string | null;

  @ApiProperty(TIME)
  @Column('datetime', { nullable: true })
  payment_date!: Date | null;

  @ApiProperty(TEXT)
  @Column('varchar', { length: 50, nullable: true })
  first_name!: string | null;

  @ApiProperty(TEXT)
  @Column('varchar', { length: 50, nullable: true })
  last_name!: string | null;

  @ApiProperty(TEXT)
  @Column('varchar', { nullable: true })
  payer_name!: string | null;

  @ApiProperty(TEXT)
  @Column('varchar', { nullable: true })
  payment_mode!: string | null;

  @ApiProperty(TEXT)
  @Column('varchar', { nullable: true })
  payment_ref_no!: string | null;

  @ApiProperty(MONEY)
  @Column('decimal', { precision: 17, scale: 4, nullable: true })
  amount!: string | null;

  @ApiProperty(TEXT)
  @Column('char', { length: 3, ...ASCII, nullable: true })
  currency!: string | null;

  @ApiProperty({ type: 'object', nullable: true, additionalProperties: { type: 'string' } })
  @Column('mediumtext', { nullable: true, transformer: AS_JSON })
  metadata!: Record<string, string> | null;

  @ApiProperty(TEXT)
  @Column('varchar', { length: 32, ...ASCII, nullable: true })
  provider!: string | null;

  @ApiProperty(TEXT)
  @Column('varchar', { nullable: true })
  payment_method!: string | null;

  @ApiProperty(TEXT)
  @Column('varbinary', { length: 255, nullable: true, transformer: AS_TEXT })
  provider_id!: string | null;

  @ApiProperty({ description: 'The name of the client that sent it', example: DEFAULT_CLIENT })
  @Column('varchar', { length: 64, ...ASCII, default: DEFAULT_CLIENT })
  client!: string;

  @ApiProperty({ type: String, enum: ['automatic', 'manual'] })
  @Column('enum', { enum: ['automatic', 'manual'], default: 'automatic' })
  capture!: 'automatic' | 'manual';

  @ApiProperty(TEXT)
  @Column('text', { nullable: true })
  return_url!: string | null;

  @ApiProperty({
    type: 'object',
    nullable: true,
    description: 'While the status is requires_action. Null in events, and for a client that may not charge',
    properties: {
      client_secret: { type: 'string' },
      redirect_url: { type: 'string' },
      data: { type: 'object', additionalProperties: true },
    },
    required: ['client_secret'],
    selfRequired: true,
  })
  @Column('text', { nullable: true, transformer: AS_JSON })
  next_action!: NextAction | null;

  /** Null unless a capture named an amount: read it through `capturedAmount`. */
  @ApiProperty(MONEY)
  @Column('decimal', { precision: 17, scale: 4, nullable: true })
  amount_captured!: string | null;

  @ApiProperty({ example: '0.0000' })
  @Column('decimal', { precision: 17, scale: 4, default: '0.0000' })
  amount_refunded!: string;

  @ApiProperty({ type: DisputeView, nullable: true, description: 'The dispute that most needs attention' })
  @Column('text', { nullable: true, transformer: AS_JSON })
  dispute!: StoredDispute | null;

  @ApiProperty(TEXT)
  @Column('varchar', { nullable: true })
  order_ref!: string | null;

  @ApiProperty({ ...TEXT, enum: ['hosted', 'embedded', null] })
  @Column('enum', { enum: ['hosted', 'embedded'], nullable: true })
  checkout!: CheckoutKind | null;

  @ApiProperty(TEXT)
  @Column('text', { nullable: true })
  cancel_url!: string | null;

  @ApiProperty({ type: 'integer', nullable: true, description: 'In seconds' })
  @Column('int', { unsigned: true, nullable: true })
  expires_in!: number | null;

  @Column('boolean', { nullable: true, transformer: AS_BOOLEAN })
  save_payment_method!: boolean | null;

  @ApiProperty({ ...TEXT, description: 'Valid as the payment_method of a later payment' })
  @Column('varchar', { nullable: true })
  saved_payment_method!: string | null;

  @ApiProperty(TEXT)
  @Column('varchar', { nullable: true })
  customer!: string | null;

  @ApiProperty({ type: 'object', nullable: true, additionalProperties: true })
  @Column('text', { nullable: true, transformer: AS_JSON })
  provider_options!: Record<string, unknown> | null;

  /** What the adapter keeps with the payment, such as the id of an order. */
  @Column('text', { nullable: true, transformer: AS_JSON })
  provider_data!: ProviderData | null;

  @ApiProperty({
    type: Boolean,
    nullable: true,
    description: 'Null without a provider, or if it does not say',
  })
  @Column('boolean', { nullable: true, transformer: AS_BOOLEAN })
  livemode!: boolean | null;

  /** Null until the first change. The API then shows when the payment was accepted. */
  @ApiProperty(TIME)
  @Column('datetime', { precision: 3, nullable: true })
  updated_at!: Date | null;

  @ApiProperty({ ...TIME, description: 'When the payer was erased' })
  @Column('datetime', { precision: 3, nullable: true })
  redacted_at!: Date | null;

  /** Null unless the request gave a `payment_date` of its own: read it through `acceptedAt`. */
  @Column('datetime', { nullable: true })
  accepted_at!: Date | null;

  /**
   * Empty for the one payment that its idempotency key names. Any other payment under that key has its own
   * fingerprint here, so that it can be stored without taking the key.
   */
  @Column('varchar', { length: 16, ...ASCII, default: '' })
  key_conflict!: string;

  /** A copy of its charge's `started_at`, so that a reconciliation need not read that row. */
  @Column('datetime', { precision: 3, nullable: true })
  charge_started_at!: Date | null;

  /** The number of entries on the timeline, and the `sequence` of the latest event. */
  @Column('int', { unsigned: true, default: 0 })
  revision!: number;

  /** The row that readiness inserts and rolls back. Its number is negative, so that it uses up no real one. */
  static probeRow(): Partial<Payment> {
    return {
      id: idFromBytes(randomBytes(20)),
      payment_id: String(-randomInt(2 ** 40, 2 ** 47)),
      payment_date: new Date(),
      first_name: 'Storage',
      last_name: 'Probe',
      payment_mode: 'PROBE',
      payment_ref_no: '-',
      amount: '1.0000',
    };
  }
}

/** The money that has moved, before refunds. */
export function capturedAmount(
  payment: Pick<Payment, 'status' | 'amount' | 'amount_captured'>,
): string | null {
  if (payment.status !== 'succeeded' && payment.status !== 'recorded') return '0.0000';
  return payment.amount_captured ?? payment.amount;
}

/** The second in which Paybelt accepted the payment. Null only in adopted rows without a date. */
export function acceptedAt(payment: Pick<Payment, 'accepted_at' | 'payment_date'>): Date | null {
  return payment.accepted_at ?? payment.payment_date;
}
