import { DataSource, type DataSourceOptions } from 'typeorm';
import { dataSourceOptions, Settings } from '#platform';
import { SCHEMAS } from '../../../apps/cli/src/commands/migrate.js';
import { migrateDatabase } from '../../support/apps.js';
import { createDatabase } from '../../support/database.js';

it('has entities that describe exactly the schema that the migrations make', async () => {
  const database = await createDatabase();
  const env = { DATABASE_URL: database.url };
  await migrateDatabase(env);
  // TypeORM reads MariaDB's column defaults rightly only if it is told which server it has.
  const [{ version }] = await database.query('SELECT VERSION() AS version');
  const type = version.includes('MariaDB') ? 'mariadb' : 'mysql';
  const options = { ...dataSourceOptions(new Settings(env), SCHEMAS), type } as DataSourceOptions;
  const dataSource = await new DataSource(options).initialize();
  try {
    const { upQueries } = await dataSource.driver.createSchemaBuilder().log();
    expect(upQueries.map(({ query }) => query)).toEqual([]);
  } finally {
    await dataSource.destroy();
    await database.close();
  }
});
