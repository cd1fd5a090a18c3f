import { Column, Entity, Index, PrimaryColumn } from 'typeorm';

/** An id that belongs to a redacted payment: its own, a provider's, a refund's, or that of a received webhook. */
@Entity('webhook_redacted_ids')
@Index('by_payment', ['payment'])
@Index('by_shape', ['shape'])
export class RedactedId {
  @PrimaryColumn('varchar', { length: 255, charset: 'utf8mb4', collation: 'utf8mb4_bin' })
  id!: string;

  @PrimaryColumn('char', { length: 44, charset: 'ascii', collation: 'ascii_bin' })
  payment!: string;

  /** The id's prefix, if it has one, and its length: `pi_27`, or `17`. There are few shapes, however many ids. */
  @Column('varchar', { length: 12, default: '' })
  shape!: string;

  /** The search through the stored webhooks for this id has been started, or none is needed. */
  @Column('boolean')
  is_searched!: boolean;
}
