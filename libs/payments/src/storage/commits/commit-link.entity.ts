import { randomBytes } from 'node:crypto';
import { Column, Entity, PrimaryColumn } from 'typeorm';

const ASCII = { charset: 'ascii', collation: 'ascii_bin' };

/**
 * One link in the chain of recent commits. It is written in the commit's own transaction, so if a processor dies
 * before it has told Redis of its commit, the next one to commit does that for it.
 */
@Entity('commit_links')
export class CommitLink {
  @PrimaryColumn('bigint')
  position!: string;

  /** The position of the commit before this one. */
  @Column('bigint')
  previous!: string;

  /** The name of the commit's copy in Redis. */
  @Column('varchar', { length: 32, ...ASCII })
  id!: string;

  /** The row number that the commit's first new payment got. */
  @Column('bigint', { nullable: true })
  first_row!: string | null;
}

const TIME_DIGITS = 13;
const WEBHOOKS_MARK = 'w';

/** An id starts with the time, so that ids sort by age. */
export function newCommitId(now: number, isWebhooks: boolean): string {
  const time = String(Math.floor(now)).padStart(TIME_DIGITS, '0');
  return time + randomBytes(8).toString('hex') + (isWebhooks ? WEBHOOKS_MARK : '');
}

export function timeOfCommit(id: string): number {
  return Number(id.slice(0, TIME_DIGITS));
}

export function holdsWebhooks(id: string): boolean {
  return id.endsWith(WEBHOOKS_MARK);
}
