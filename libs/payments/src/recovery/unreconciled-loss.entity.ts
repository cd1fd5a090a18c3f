import { Column, Entity, PrimaryColumn } from 'typeorm';

/** A period in which a provider may have made charges and refunds whose rows MySQL has lost. */
@Entity('unreconciled_losses')
export class UnreconciledLoss {
  @PrimaryColumn('varchar', { length: 32, charset: 'ascii', collation: 'ascii_general_ci' })
  provider!: string;

  @PrimaryColumn('datetime', { precision: 3 })
  starts_at!: Date;

  @PrimaryColumn('datetime', { precision: 3 })
  ends_at!: Date;

  /** False if Redis has lost the position by which a loss is told, so that there may have been none. */
  @Column('boolean', { default: true })
  is_certain!: boolean;
}
