import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import type { DataSource, QueryRunner } from 'typeorm';

type PooledConnection = EventEmitter & { stream: Socket; destroy(): void };

const prepared = new WeakSet<PooledConnection>();

/** One pooled connection, set up alike whatever the server's defaults are. */
export class Session {
  readonly runner: QueryRunner;
  private connection?: PooledConnection;
  private ended = false;

  constructor(dataSource: DataSource) {
    this.runner = dataSource.createQueryRunner();
  }

  async open(): Promise<void> {
    const connection = (await this.runner.connect()) as PooledConnection;
    if (this.ended) {
      await this.runner.release();
      throw new Error('The connection came too late');
    }
    this.connection = connection;
    if (prepared.has(connection)) return;
    // The pool hears only a connection's first error, and an unheard one would end the process.
    connection.on('error', () => {});
    await this.runner.query(
      `SET time_zone = '+00:00', autocommit = 1, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'`,
    );
    // Under REPEATABLE READ, gap locks make overlapping multi-row inserts deadlock on MySQL.
    await this.runner.query('SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED');
    prepared.add(connection);
  }

  /** Leaves no transaction or lock to the connection's next user. */
  async undo(): Promise<void> {
    await this.runner.query('ROLLBACK');
    await this.runner.query('DO RELEASE_ALL_LOCKS()');
  }

  release(): void {
    if (this.ended) return;
    this.ended = true;
    void this.runner.release();
  }

  /** For a connection that is still busy, or leads to a demoted primary. Its running query fails. */
  drop(): void {
    if (this.ended) return;
    this.ended = true;
    this.connection?.destroy();
    this.connection?.stream.destroy(new Error('The connection was dropped'));
  }
}
