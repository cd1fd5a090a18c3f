import { Column, Entity, Index, type MigrationInterface, PrimaryColumn, type QueryRunner } from 'typeorm';
import { alterOnline } from '../database/migration-steps.js';

export type AuditDetails = Record<string, string | number | boolean | null | undefined>;

/** One change of money, admin change or export. */
@Entity('audit_entries')
@Index('audit_entries_client', ['client', 'id'])
export class AuditEntry {
  /** Begins with the time, so the key's order is the order of events. */
  @PrimaryColumn('char', { length: 28, charset: 'ascii', collation: 'ascii_bin' })
  id!: string;

  @Column('datetime', { precision: 3 })
  at!: Date;

  @Column('varchar', { length: 32, default: 'default' })
  client!: string;

  /** The public name of the key. */
  @Column('varchar', { length: 32 })
  operator!: string;

  @Column('varchar', { length: 10 })
  method!: string;

  @Column('text')
  path!: string;

  @Column('text', { nullable: true })
  body!: string | null;

  @Column('varchar', { length: 128 })
  request_id!: string;

  /** The answer's HTTP status: null while the change runs, or if the gateway died meanwhile. */
  @Column('smallint', { nullable: true })
  status!: number | null;

  /** What the change did, such as how many messages it deleted. */
  @Column('simple-json', { nullable: true })
  details!: AuditDetails | null;
}

/** How the id of an entry begins, for a time in milliseconds since 1970. */
export function auditIdPrefix(time: number): string {
  return time.toString(16).padStart(12, '0');
}

class CreateAuditEntries1798761500000 implements MigrationInterface {
  readonly name = 'CreateAuditEntries1798761500000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`CREATE TABLE IF NOT EXISTS audit_entries (
      id CHAR(28) CHARACTER SET ascii COLLATE ascii_bin NOT NULL PRIMARY KEY,
      at DATETIME(3) NOT NULL,
      operator VARCHAR(32) NOT NULL,
      method VARCHAR(10) NOT NULL,
      path TEXT NOT NULL,
      body TEXT NULL,
      request_id VARCHAR(128) NOT NULL,
      status SMALLINT NULL
    ) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4`);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('The audit record is never dropped'));
  }
}

class AddAuditClient1800000000500 implements MigrationInterface {
  readonly name = 'AddAuditClient1800000000500';

  async up(runner: QueryRunner): Promise<void> {
    if (await runner.hasColumn('audit_entries', 'client')) return;
    await runner.query("ALTER TABLE audit_entries ADD COLUMN client VARCHAR(32) NOT NULL DEFAULT 'default'");
  }

  down(): Promise<void> {
    return Promise.reject(new Error('The audit record is never dropped'));
  }
}

class AddAuditDetails1800000009000 implements MigrationInterface {
  readonly name = 'AddAuditDetails1800000009000';

  async up(runner: QueryRunner): Promise<void> {
    if (await runner.hasColumn('audit_entries', 'details')) return;
    await alterOnline(
      runner,
      'ALTER TABLE audit_entries ADD COLUMN details TEXT NULL, ADD INDEX audit_entries_client (client, id)',
    );
  }

  down(): Promise<void> {
    return Promise.reject(new Error('The audit record is never dropped'));
  }
}

export const auditSchema = {
  entities: [AuditEntry],
  migrations: [CreateAuditEntries1798761500000, AddAuditClient1800000000500, AddAuditDetails1800000009000],
};
