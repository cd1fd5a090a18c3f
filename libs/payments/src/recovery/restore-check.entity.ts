import { Column, Entity, PrimaryColumn } from 'typeorm';

/** Its one row says when a processor last found that MySQL had lost nothing. It is missing until the first did. */
@Entity('restore_checks')
export class RestoreCheck {
  @PrimaryColumn('tinyint')
  id!: number;

  @Column('datetime', { precision: 3 })
  checked_at!: Date;
}
