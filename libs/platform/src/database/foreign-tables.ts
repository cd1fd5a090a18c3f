import type { EntityMetadata, QueryRunner } from 'typeorm';

/**
 * The tables that have the name of an entity's table and are something else. An earlier shape of our own table
 * lacks some of the entity's columns too, so a table counts as foreign only if the two have little in common.
 */
export async function findForeignTables(runner: QueryRunner): Promise<string[]> {
  const rows = (await runner.query(
    `SELECT table_name AS table_name, LOWER(column_name) AS column_name
     FROM information_schema.columns WHERE table_schema = DATABASE()`,
  )) as { table_name: string; column_name: string }[];
  const isForeign = ({ tableName, columns }: EntityMetadata): boolean => {
    const existing = rows.filter((row) => row.table_name === tableName).map((row) => row.column_name);
    const shared = columns.filter(({ databaseName }) => existing.includes(databaseName.toLowerCase())).length;
    return existing.length > 0 && 2 * shared <= existing.length && 2 * shared < columns.length;
  };
  return runner.dataSource.entityMetadatas.filter(isForeign).map(({ tableName }) => tableName);
}
