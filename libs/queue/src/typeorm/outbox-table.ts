import type { DataSource } from 'typeorm';
import { OutboxMessage, type StoredRecord } from './outbox-message.js';

const BATCH_ROWS = 2000;
const BATCH_SIZE = 4 * 2 ** 20;
/** SQLite has one connection, on which the relay would see what a transaction has not committed. */
const DATABASES = ['mysql', 'mariadb', 'postgres'];

export interface OutboxRow {
  position: string;
  queue: string;
  /** MariaDB gives JSON as text. */
  record: StoredRecord | string;
}

/**
 * The relay's statements. None of them waits for a transaction that is still open, and none holds a lock while Redis
 * is asked. `DataSource.query` always goes to the primary.
 */
export class OutboxTable {
  private readonly name: string;
  private readonly isPostgres: boolean;

  constructor(private readonly dataSource: DataSource) {
    const { type } = dataSource.options;
    if (!DATABASES.includes(type))
      throw new TypeError(`The outbox needs MySQL, MariaDB or PostgreSQL, not ${type}`);
    if (!dataSource.hasMetadata(OutboxMessage)) {
      throw new TypeError("The outbox needs OutboxMessage among the data source's entities");
    }
    const path = dataSource.getMetadata(OutboxMessage).tablePath.split('.');
    this.name = path.map((part) => dataSource.driver.escape(part)).join('.');
    this.isPostgres = type === 'postgres';
  }

  async hasRows(exceptQueues: string[]): Promise<boolean> {
    return (await this.sizes(exceptQueues, 1)).length > 0;
  }

  /** The first rows, and whether more were left behind. A row that is larger than a batch comes alone. */
  async read(exceptQueues: string[]): Promise<{ rows: OutboxRow[]; hasMore: boolean }> {
    const sizes = await this.sizes(exceptQueues, BATCH_ROWS);
    if (sizes.length === 0) return { rows: [], hasMore: false };
    let total = 0;
    const chosen = sizes.filter(({ size }, index) => (total += size) <= BATCH_SIZE || index === 0);
    const rows = await this.dataSource.query<OutboxRow[]>(
      `SELECT position, queue, record FROM ${this.name} WHERE ${among(chosen)} ORDER BY position`,
    );
    return { rows, hasMore: chosen.length < sizes.length || sizes.length === BATCH_ROWS };
  }

  async delete(rows: OutboxRow[]): Promise<void> {
    if (rows.length === 0) return;
    if (this.isPostgres) return this.dataSource.query(`DELETE FROM ${this.name} WHERE ${among(rows)}`);
    // For `IN`, MySQL scans a small table, and then waits for each row that is not committed yet. A join that starts
    // from the positions touches no other row.
    await this.dataSource.query(
      `DELETE outbox FROM JSON_TABLE('[${positionsOf(rows)}]', '$[*]' COLUMNS (position BIGINT PATH '$')) AS relayed
       STRAIGHT_JOIN ${this.name} AS outbox FORCE INDEX (PRIMARY) ON outbox.position = relayed.position`,
    );
  }

  async setAside(row: OutboxRow, error: string): Promise<void> {
    await this.dataSource.query(
      `UPDATE ${this.name} SET error = ${this.parameter(0)} WHERE ${among([row])}`,
      [error],
    );
  }

  private sizes(exceptQueues: string[], limit: number): Promise<{ position: string; size: number }[]> {
    const others = exceptQueues.map((_, index) => ` AND queue <> ${this.parameter(index)}`).join('');
    return this.dataSource.query(
      `SELECT position, size FROM ${this.name} WHERE error IS NULL${others} ORDER BY position LIMIT ${limit}`,
      exceptQueues,
    );
  }

  private parameter(index: number): string {
    return this.dataSource.driver.createParameter('', index);
  }
}

/** A range would take in rows that have committed since, with a position between those that were read. */
function among(rows: { position: string }[]): string {
  return `position IN (${positionsOf(rows)})`;
}

function positionsOf(rows: { position: string }[]): string {
  return rows.map(({ position }) => position).join();
}
