import type { DataSourceOptions, EntitySchema, MigrationInterface, QueryRunner } from 'typeorm';
import { auditSchema } from '../audit/audit-schema.js';
import type { Settings } from '../settings.js';
import { readSettings } from '../settings/read-settings.js';
import { DatabaseSettings } from './database-settings.js';
import { mysqlOptions } from './mysql-options.js';
import { formatQuery } from './sql-value.js';

/** The tables of one feature. */
export interface Schema {
  entities: readonly ((new () => object) | EntitySchema)[];
  migrations: readonly (new () => MigrationInterface)[];
  /** Runs before any migration, and gives the reasons why the database must be left as it is. */
  check?: (runner: QueryRunner) => Promise<string[]>;
}

export const MIGRATIONS_TABLE = 'paybelt_migrations';

export function dataSourceOptions(
  settings: Settings,
  features: Schema[],
  { multipleStatements = false } = {},
): DataSourceOptions {
  const schemas = [auditSchema, ...features];
  const { url, poolSize } = readSettings(DatabaseSettings, settings);
  const connection = mysqlOptions(url);
  return {
    type: 'mysql',
    database: connection.database,
    entities: schemas.flatMap(({ entities }) => entities),
    migrations: schemas.flatMap(({ migrations }) => migrations),
    migrationsTableName: MIGRATIONS_TABLE,
    logger: {
      logQuery: ignore,
      logQueryError: ignore,
      logQuerySlow: ignore,
      logSchemaBuild: ignore,
      logMigration: ignore,
      log: ignore,
    },
    extra: {
      ...connection,
      multipleStatements,
      queryFormat: formatQuery,
      connectionLimit: poolSize,
      // Callers that have timed out stay in the pool's queue, so a frozen server must not let it grow for ever.
      queueLimit: 10_000,
      connectTimeout: 5000,
      trace: false,
    },
  };
}

// TypeORM's own loggers print statements with their values.
function ignore(): void {}
