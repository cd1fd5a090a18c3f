import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import type { DataSource, QueryRunner } from 'typeorm';
import { setPacketLimit } from './packet-limit.js';
import { pinSessionSettings } from './session-settings.js';

type PooledConnection = EventEmitter & {
  stream: Socket;
  destroy(): void;
  ping(callback: (error: unknown) => void): void;
};

const PINGS_PER_LEASE = 4;

const prepared = new WeakSet<PooledConnection>();

/** One pooled connection, set up alike whatever the server's defaults are. */
export class Session {
  readonly runner: QueryRunner;
  /** Whether this is the connection's first use. */
  isNew = false;
  connection?: PooledConnection;
  private ended = false;

  /** If this process is silent for `leaseSeconds`, the server ends the connection and so frees its locks. */
  constructor(
    dataSource: DataSource,
    private readonly leaseSeconds = 600,
  ) {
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
    const { max_allowed_packet } = await pinSessionSettings(this.runner, this.leaseSeconds);
    setPacketLimit(connection, Number(max_allowed_packet));
    keepAlive(connection, (1000 * this.leaseSeconds) / PINGS_PER_LEASE);
    prepared.add(connection);
    this.isNew = true;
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

/** A ping fails once the connection has ended, which ends the pings too. */
function keepAlive(connection: PooledConnection, everyMs: number): void {
  const timer: NodeJS.Timeout = setTimeout(
    () => connection.ping((error) => error || timer.refresh()),
    everyMs,
  ).unref();
}
