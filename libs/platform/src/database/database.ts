import { setTimeout as sleep } from 'node:timers/promises';
import {
  type BeforeApplicationShutdown,
  Logger,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import type { DataSource, EntityManager } from 'typeorm';
import { DEFAULT_LEASE_MS, DependencyDownError } from '#queue';
import { PaybeltError } from '../errors.js';
import { SettingError } from '../settings.js';
import { AbandonedConnections } from './abandoned-connections.js';
import { MIGRATIONS_TABLE } from './data-source.js';
import {
  isDeadlock,
  isOutage,
  isSchemaOrPrivilegeError,
  mayBeOutage,
  refusalOf,
  removeStatement,
} from './failures.js';
import { Session } from './session.js';
import { probeStorage } from './storage-probe.js';

interface CallOptions {
  /** For the whole call, the wait for a connection included, in milliseconds. */
  timeout?: number;
  /** Skips the check of `checkConnections`, for the work that mends what that check finds. */
  unchecked?: boolean;
}

type Work<Result> = (manager: EntityManager) => Promise<Result>;

const DEADLOCK_TRIES = 5;
const FIRST_CONTACT_MS = 1500;
const CONNECT_QUERY_MS = 5000;
const PROBE_MS = 2000;
/** A shorter lease would end the connections of a process that is merely busy. */
const SHORTEST_LEASE_SECONDS = 3;
const NOT_MIGRATED = 'the schema is out of date: run "paybelt migrate"';

/**
 * Runs all of an application's work on MySQL. It connects when it can, gives each call a time limit, repeats work
 * that lost a deadlock, and turns whatever is not the caller's fault into a DependencyDownError.
 */
export class Database implements OnModuleInit, BeforeApplicationShutdown, OnApplicationShutdown {
  private readonly logger = new Logger(Database.name);
  private readonly sessions = new Set<Session>();
  private readonly abandoned: AbandonedConnections;
  private readonly leaseSeconds: number;
  private readonly checked = new WeakSet<object>();
  private check?: Work<void>;
  private connecting?: Promise<void>;
  private probing?: Promise<void>;
  private isInitialized = false;
  private reportsOutages = false;
  private closed = false;
  private warnedAt = -Infinity;

  /** The locks of a process that is frozen or cut off lapse after `leaseMs`, as its claims in Redis do. */
  constructor(
    private readonly dataSource: DataSource,
    private readonly defaultTimeout: number,
    leaseMs = DEFAULT_LEASE_MS,
  ) {
    this.abandoned = new AbandonedConnections(this.poolOptions.connectionLimit);
    this.leaseSeconds = Math.max(Math.floor(leaseMs / 1000), SHORTEST_LEASE_SECONDS);
  }

  /** Runs `check` on each connection before its first use. If it throws, the call fails as in an outage. */
  checkConnections(check: Work<void>): void {
    this.check = check;
  }

  /** A server that is down does not stop the start; one that refuses the login does. */
  async onModuleInit(): Promise<void> {
    await this.query('SELECT 1', [], { timeout: FIRST_CONTACT_MS }).catch((error: Error) => {
      const refusal = refusalOf(error.cause);
      if (refusal) throw new SettingError('DATABASE_URL', refusal);
      this.logger.warn(error.message);
    });
    this.reportsOutages = true;
  }

  /** TypeORM may close the pool before this class hears of the shutdown, and what fails then is no outage. */
  beforeApplicationShutdown(): void {
    this.reportsOutages = false;
  }

  onApplicationShutdown(): void {
    this.closed = true;
    for (const session of this.sessions) session.drop();
  }

  query<Result = Record<string, unknown>[]>(
    sql: string,
    values?: unknown[],
    options?: CallOptions,
  ): Promise<Result> {
    return this.run((manager) => manager.query<Result>(sql, values), options);
  }

  /** Runs `work` in a transaction, and again after a deadlock. */
  transaction<Result>(work: Work<Result>, options?: CallOptions): Promise<Result> {
    return this.run((manager) => manager.transaction(work), options);
  }

  /** Runs `work` on one connection, and again after a deadlock. After any error it is rolled back. */
  async run<Result>(
    work: Work<Result>,
    { timeout = this.defaultTimeout, unchecked }: CallOptions = {},
  ): Promise<Result> {
    const deadline = performance.now() + timeout;
    for (let tries = 1; ; tries++) {
      try {
        return await this.attempt(work, deadline, unchecked);
      } catch (error) {
        if (!isDeadlock(error) || tries === DEADLOCK_TRIES) throw await this.explain(error);
        await sleep(Math.random() * 10 * tries);
      }
    }
  }

  /** Resolves only if a payment could be stored now. Otherwise the DependencyDownError says why not. */
  checkWritable(): Promise<void> {
    this.probing ??= this.attempt(probeStorage, performance.now() + PROBE_MS)
      .catch((error: Error) => {
        // The probe's statements hold nobody's data, so the server's own words can be shown.
        throw error instanceof DependencyDownError ? error : this.down(`it stores nothing: ${error.message}`);
      })
      .finally(() => (this.probing = undefined));
    return this.probing;
  }

  /** One row's error must not count as an outage, since an outage stops everyone. In doubt, the probe decides. */
  private async explain(error: unknown): Promise<unknown> {
    if (isOutage(error)) return this.down(error);
    if (!mayBeOutage(error)) return error;
    // The gateway's account may have no right to write, so it cannot probe.
    if (!this.storesRows) return isSchemaOrPrivilegeError(error) ? this.down(error) : error;
    return this.checkWritable().then(
      () => error,
      (outage: unknown) => outage,
    );
  }

  /** True in a processor. */
  get storesRows(): boolean {
    return this.poolOptions.multipleStatements;
  }

  private get poolOptions(): { multipleStatements: boolean; connectionLimit: number } {
    return this.dataSource.options.extra as Database['poolOptions'];
  }

  private attempt<Result>(work: Work<Result>, deadline: number, unchecked = false): Promise<Result> {
    const session = new Session(this.dataSource, this.leaseSeconds);
    this.sessions.add(session);
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        this.abandoned.add(session);
        session.drop();
        reject(this.down('it did not answer in time'));
      }, deadline - performance.now());
      void this.use(session, work, unchecked)
        .then(resolve, reject)
        .finally(() => {
          clearTimeout(timer);
          this.sessions.delete(session);
        });
    });
  }

  private async use<Result>(session: Session, work: Work<Result>, unchecked: boolean): Promise<Result> {
    try {
      if (!this.isInitialized) await (this.connecting ??= this.connect());
      await session.open();
      if (session.isNew) await this.abandoned.clearWith(session);
      // A database can be restored to an older schema under a running process, which ends its connections.
      if (session.isNew) await this.checkMigrations(session.runner.manager);
      if (this.check && !unchecked && !this.checked.has(session.connection!)) {
        await this.check(session.runner.manager);
        this.checked.add(session.connection!);
      }
    } catch (error) {
      session.drop();
      throw error instanceof DependencyDownError ? error : this.down(error);
    }
    try {
      return await work(session.runner.manager);
    } catch (error) {
      removeStatement(error);
      if (isOutage(error) && !isDeadlock(error)) session.drop();
      else await session.undo().catch(() => session.drop());
      throw error;
    } finally {
      session.release();
    }
  }

  private async connect(): Promise<void> {
    const { dataSource } = this;
    // TypeORM's first queries are outside any session, so a silent server needs another way to end them.
    dataSource.setOptions({ enableQueryTimeout: true, maxQueryExecutionTime: CONNECT_QUERY_MS });
    try {
      if (!this.closed && !dataSource.isInitialized) await dataSource.initialize();
      if (this.closed) return await dataSource.destroy();
      dataSource.setOptions({ enableQueryTimeout: false });
      this.isInitialized = true;
    } finally {
      this.connecting = undefined;
    }
  }

  // Nothing may touch a half-migrated table: it can lack the unique key that prevents doubles.
  private async checkMigrations(manager: EntityManager): Promise<void> {
    const done = await manager.query<{ name: string }[]>(`SELECT name FROM ${MIGRATIONS_TABLE}`);
    const names = this.dataSource.migrations.map((migration) => migration.name ?? migration.constructor.name);
    if (!names.every((name) => done.some((row) => row.name === name))) throw new PaybeltError(NOT_MIGRATED);
  }

  private down(cause: unknown): DependencyDownError {
    const reason = typeof cause === 'string' ? cause : reasonOf(cause);
    const error = new DependencyDownError(`MySQL is unavailable: ${reason}`, { cause });
    // An outage fails thousands of calls, and one line in ten seconds says as much.
    if (this.reportsOutages && performance.now() - this.warnedAt > 10_000) {
      this.warnedAt = performance.now();
      this.logger.warn(error.message);
    }
    return error;
  }
}

function reasonOf(error: unknown): string {
  if (error instanceof PaybeltError) return error.message;
  const { code = 'the connection was lost' } = error as { code?: string };
  return ['ER_NO_SUCH_TABLE', 'ER_BAD_DB_ERROR'].includes(code) ? NOT_MIGRATED : code;
}
