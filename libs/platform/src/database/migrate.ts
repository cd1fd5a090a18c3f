import { createConnection, escapeId } from 'mysql2/promise';
import { DataSource, MigrationExecutor, type MigrationInterface, type QueryRunner } from 'typeorm';
import { PaybeltError } from '../errors.js';
import { SettingError, type Settings } from '../settings.js';
import { readSettings } from '../settings/read-settings.js';
import { dataSourceOptions, type Schema } from './data-source.js';
import { DatabaseSettings } from './database-settings.js';
import { refusalOf } from './failures.js';
import { findForeignTables } from './foreign-tables.js';
import { type MigrationContext, reportProgress } from './migration-steps.js';
import { mysqlOptions } from './mysql-options.js';
import { Session } from './session.js';

// Adopting a large table can take long, and whoever waits has nothing better to do.
const LOCK_WAIT_SECONDS = 24 * 3600;

/** Creates or upgrades the schema, and resolves to the names of the migrations that this call ran. */
export async function migrate(
  settings: Settings,
  schemas: Schema[],
  onProgress?: (text: string) => void,
): Promise<string[]> {
  await createDatabaseIfMissing(readSettings(DatabaseSettings, settings).url);
  const dataSource = await new DataSource(dataSourceOptions(settings, schemas)).initialize();
  const session = new Session(dataSource);
  try {
    await session.open();
    onProgress?.('Waiting for other migrations to finish');
    // The lock belongs to the connection that migrates, so it lasts exactly as long as the work can.
    const [{ locked }] = (await session.runner.query(
      `SELECT GET_LOCK(CONCAT('paybelt:', LEFT(SHA2(DATABASE(), 256), 40)), ${LOCK_WAIT_SECONDS}) AS locked`,
    )) as { locked: unknown }[];
    if (Number(locked) !== 1) throw new PaybeltError('Another migration still holds the lock');
    onProgress?.('Checking the existing tables');
    await checkExistingTables(session.runner, schemas);
    for (const migration of dataSource.migrations) announceStart(migration);
    // TypeORM would join the database to the table with a dot, and split a name such as shop.example wrongly.
    dataSource.driver.buildTableName = (table) => table;
    const executor = new MigrationExecutor(dataSource, session.runner);
    executor.transaction = 'none';
    const isUpgrade = (await executor.getExecutedMigrations()).length > 0;
    session.runner.data = { settings, isUpgrade, onProgress } satisfies MigrationContext;
    return (await executor.executePendingMigrations()).map(({ name }) => name);
  } finally {
    session.release();
    await dataSource.destroy();
  }
}

async function checkExistingTables(runner: QueryRunner, schemas: Schema[]): Promise<void> {
  const problems = (await findForeignTables(runner)).map(
    (table) => `the table ${table} is not Paybelt's: rename it, or give Paybelt a database of its own`,
  );
  if (problems.length === 0)
    for (const { check } of schemas) problems.push(...((await check?.(runner)) ?? []));
  if (problems.length > 0) throw new PaybeltError(`Nothing was changed, because ${problems.join('; and ')}`);
}

function announceStart(migration: MigrationInterface): void {
  const up = migration.up.bind(migration);
  migration.up = (runner) => {
    reportProgress(runner, `Running ${migration.name ?? migration.constructor.name}`);
    return up(runner);
  };
}

async function createDatabaseIfMissing(url: string): Promise<void> {
  const options = mysqlOptions(url);
  try {
    await (await createConnection(options)).end();
  } catch (error) {
    const { code } = error as { code?: string };
    if (code !== 'ER_BAD_DB_ERROR') {
      throw new SettingError('DATABASE_URL', refusalOf(error) ?? `cannot reach MySQL (${code})`);
    }
    const server = await createConnection({ ...options, database: undefined });
    await server
      .query(`CREATE DATABASE IF NOT EXISTS ${escapeId(options.database, true)} CHARACTER SET utf8mb4`)
      .catch((denied: Error) => {
        throw new SettingError('DATABASE_URL', `the database is missing: ${denied.message}`);
      })
      .finally(() => server.end());
  }
}
