export { dataSourceOptions, MIGRATIONS_TABLE, type Schema } from './data-source.js';
export { Database } from './database.js';
export { isDataError, isDuplicateKey, isTooLarge, refusalOf } from './failures.js';
export { columnSql, insertSql, type SqlTransformer } from './insert-sql.js';
export { migrate } from './migrate.js';
export { alterOnline, hasRows, reportProgress, TABLE_OPTIONS } from './migration-steps.js';
export { mysqlOptions } from './mysql-options.js';
export { type SqlValue, sqlValue } from './sql-value.js';
export { storageProblem } from './storage-probe.js';
