import type { DataSourceOptions, EntitySchema, MigrationInterface, QueryRunner } from 'typeorm';
import { auditSchema } from '../audit/audit-schema.js';
import type { Settings } from '../settings.js';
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
  const connection = mysqlOptions(settings.required('DATABASE_URL'));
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
      connectionLimit: settings.integer('DATABASE_POOL_SIZE', { default: 10, min: 2, max: 1000 }),
      // Callers that have timed out keep their place in this line, so a frozen server must not lengthen it for ever.
      queueLimit: 10_000,
      connectTimeout: 5000,
      trace: false,
    },
  };
}

// TypeORM's own loggers print statements with their values.
function ignore(): void {}
