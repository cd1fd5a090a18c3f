import { Column, Entity, PrimaryGeneratedColumn } from 'typeorm';
import { STORED_STATUSES, type StoredStatus } from '#topology';
import { idFromBytes, idToBytes } from '../payment-id.js';

@Entity('payments')
export class Payment {
  @PrimaryGeneratedColumn({ type: 'bigint' })
  payment_id!: string;

  @Column('binary', { length: 20, transformer: { to: idToBytes, from: idFromBytes } })
  id!: string;

  @Column('datetime', { nullable: true })
  payment_date!: Date | null;

  @Column('varchar', { length: 50, nullable: true })
  first_name!: string | null;

  @Column('varchar', { length: 50, nullable: true })
  last_name!: string | null;

  @Column('varchar', { nullable: true })
  payment_mode!: string | null;

  @Column('varchar', { nullable: true })
  payment_ref_no!: string | null;

  @Column('decimal', { precision: 17, scale: 4, nullable: true })
  amount!: string | null;

  @Column('char', { length: 3, nullable: true })
  currency!: string | null;

  @Column('simple-json', { nullable: true })
  metadata!: Record<string, string> | null;

  @Column('enum', { enum: STORED_STATUSES })
  status!: StoredStatus;

  @Column('varchar', { length: 500, nullable: true })
  status_reason!: string | null;

  @Column('varchar', { length: 32, nullable: true })
  provider!: string | null;

  @Column('varchar', { nullable: true })
  payment_method!: string | null;

  @Column('varbinary', {
    length: 255,
    nullable: true,
    transformer: { to: (id: string | null) => id, from: (bytes: Buffer | null) => bytes?.toString() ?? null },
  })
  provider_id!: string | null;

  /** Set before the first charge is sent: the provider's key is no older than this. */
  @Column('datetime', { precision: 3, nullable: true })
  charge_started_at!: Date | null;

  /** The number of entries on the timeline. */
  @Column('int', { unsigned: true })
  revision!: number;
}
