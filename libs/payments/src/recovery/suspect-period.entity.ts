import { Column, Entity, PrimaryColumn } from 'typeorm';
import { type Loss, LOSS_CAUSES } from '../storage/commits/kept-commits.js';

const ASCII = { charset: 'ascii', collation: 'ascii_general_ci' };

/** A time of which MySQL may lack commits that could not be put back. */
@Entity('suspect_periods')
export class SuspectPeriod {
  @PrimaryColumn('varchar', { length: 32, ...ASCII })
  id!: string;

  @Column('enum', { enum: LOSS_CAUSES })
  cause!: Loss['cause'];

  /** Null for what no provider lists: recorded payments, payers' names and received webhooks. */
  @Column('varchar', { length: 32, ...ASCII, nullable: true })
  provider!: string | null;

  @Column('datetime', { precision: 3 })
  starts_at!: Date;

  @Column('datetime', { precision: 3 })
  ends_at!: Date;

  /** When healing ended. Until then, a processor could still act on a commit that was lost. */
  @Column('datetime', { precision: 3 })
  opened_at!: Date;

  @Column('datetime', { precision: 3, nullable: true })
  closed_at!: Date | null;
}
