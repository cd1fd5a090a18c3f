import { Column, Entity, PrimaryColumn } from 'typeorm';

/** One period that is compared with a provider's list unasked. */
@Entity('reconciliations')
export class DailyRun {
  @PrimaryColumn('varchar', { length: 32, charset: 'ascii', collation: 'ascii_general_ci' })
  provider!: string;

  @PrimaryColumn('datetime', { precision: 3 })
  starts_at!: Date;

  @Column('datetime', { precision: 3 })
  ends_at!: Date;

  /** When it is compared next. Null once the two sides agree, or it is too old. */
  @Column('datetime', { precision: 3, nullable: true })
  due_at!: Date | null;

  /** As of the last comparison. */
  @Column('int', { unsigned: true, default: 0 })
  differences!: number;

  /** Whether the last try ended in an error. */
  @Column('boolean', { default: false })
  has_failed!: boolean;
}
