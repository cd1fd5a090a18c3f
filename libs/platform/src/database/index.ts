export { dataSourceOptions, MIGRATIONS_TABLE, type Schema } from './data-source.js';
export { Database } from './database.js';
export { isDataError, isDuplicateKey, refusalOf } from './failures.js';
export { migrate } from './migrate.js';
export { mysqlOptions } from './mysql-options.js';
