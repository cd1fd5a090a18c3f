import { hash } from 'node:crypto';
import { Column, Entity, Index, PrimaryColumn } from 'typeorm';
import { AS_HEX } from './transformers.js';

/**
 * A payment that was admitted for an order. It is inserted together with the payment, under the number after the last
 * one that its processor saw. Two payments that were admitted side by side collide on that key, the later transaction
 * is undone, and its processor decides again.
 */
@Entity('order_attempts')
@Index('by_late_success', ['succeeded_late'])
export class OrderAttempt {
  @PrimaryColumn('binary', { length: 16, transformer: AS_HEX })
  order_key!: string;

  @PrimaryColumn('int', { unsigned: true })
  attempt!: number;

  @Column('bigint')
  payment_id!: string;

  /** It succeeded after it had failed or been canceled, when the order may have admitted another payment. */
  @Column('boolean', { default: false })
  succeeded_late!: boolean;
}

/** Each client has orders of its own. Keys are stored, so this cannot change. */
export function orderKey(client: string, orderRef: string): string {
  return hash('sha256', `${client}\n${orderRef.normalize()}`).slice(0, 32);
}
