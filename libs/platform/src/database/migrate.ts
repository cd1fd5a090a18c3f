import { createConnection, escapeId } from 'mysql2/promise';
import { DataSource, MigrationExecutor } from 'typeorm';
import { SettingError, type Settings } from '../settings.js';
import { dataSourceOptions, type Schema } from './data-source.js';
import { refusalOf } from './failures.js';
import { mysqlOptions } from './mysql-options.js';
import { Session } from './session.js';

// Adopting a large table can take long, and whoever waits has nothing better to do.
const LOCK_WAIT_SECONDS = 24 * 3600;

/** Creates or upgrades the schema, and resolves to the names of the migrations that this call ran. */
export async function migrate(settings: Settings, schemas: Schema[]): Promise<string[]> {
  await createDatabaseIfMissing(settings.required('DATABASE_URL'));
  const dataSource = await new DataSource(dataSourceOptions(settings, schemas)).initialize();
  const session = new Session(dataSource);
  try {
    await session.open();
    // The lock belongs to the connection that migrates, so it lasts exactly as long as the work can.
    const [{ locked }] = (await session.runner.query(
      `SELECT GET_LOCK(CONCAT('paybelt:', LEFT(SHA2(DATABASE(), 256), 40)), ${LOCK_WAIT_SECONDS}) AS locked`,
    )) as { locked: unknown }[];
    if (Number(locked) !== 1) throw new Error('Another migration still holds the lock');
    const executor = new MigrationExecutor(dataSource, session.runner);
    executor.transaction = 'none';
    return (await executor.executePendingMigrations()).map(({ name }) => name);
  } finally {
    session.release();
    await dataSource.destroy();
  }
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
