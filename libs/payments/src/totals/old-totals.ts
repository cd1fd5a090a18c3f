import { Column, Entity, type EntityManager, Index, PrimaryColumn } from 'typeorm';

const STATUSES = ['recorded', 'pending', 'succeeded', 'failed', 'needs_review'];

/**
 * The totals of release 0.1. Its processors still write them during an upgrade, and know nothing of the new ones.
 * So a row that has changed names a UTC day that has to be counted again.
 */
@Entity('payment_totals')
@Index('by_status', ['status'])
export class OldTotal {
  @PrimaryColumn('date') day!: string;
  @PrimaryColumn('char', { length: 3, charset: 'ascii', collation: 'ascii_general_ci' }) currency!: string;
  @PrimaryColumn('enum', { enum: STATUSES }) status!: string;
  @PrimaryColumn('tinyint', { unsigned: true }) slot!: number;
  @Column('bigint') payments!: string;
  @Column('decimal', { precision: 38, scale: 4 }) amount!: string;

  /** Null once the new totals hold the change. */
  @Index('by_change')
  @Column('datetime', {
    precision: 6,
    nullable: true,
    default: () => 'CURRENT_TIMESTAMP(6)',
    onUpdate: 'CURRENT_TIMESTAMP(6)',
  })
  changed_at!: Date | null;
}

export interface OldChange {
  /** Counted from the start of 1970. */
  day: number;
  changedAt: string;
}

const DAY_NUMBER = `DATEDIFF(day, '1970-01-01')`;

export async function readOldChanges(manager: EntityManager): Promise<OldChange[]> {
  const rows = await manager
    .createQueryBuilder(OldTotal, 'old')
    .select([`${DAY_NUMBER} AS dayNumber`, 'CAST(changed_at AS CHAR) AS changedAt'])
    .where(`changed_at IS NOT NULL AND ${DAY_NUMBER} IS NOT NULL`)
    .getRawMany<{ dayNumber: string; changedAt: string }>();
  return rows.map(({ dayNumber, changedAt }) => ({ day: Number(dayNumber), changedAt }));
}

/** A row that has changed again since it was read keeps its mark. */
export async function forgetOldChange(manager: EntityManager, change: OldChange): Promise<void> {
  await manager
    .createQueryBuilder()
    .update(OldTotal)
    .set({ changed_at: null })
    .where(`changed_at = :changedAt AND ${DAY_NUMBER} = :day`, change)
    .execute();
}
