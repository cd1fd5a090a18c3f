import { type Connection, createConnection } from 'mysql2/promise';
import type { TestDatabase } from './database.js';

/**
 * Copies all rows, and resolves to the function that brings them back. That ends no connection, so the apps meet
 * it as they would a failover behind a proxy.
 */
export async function backUp(database: TestDatabase) {
  const connect = () =>
    createConnection({
      uri: database.url,
      allowPublicKeyRetrieval: true,
      dateStrings: true,
      supportBigNumbers: true,
      bigNumberStrings: true,
      jsonStrings: true,
    });
  const tables = (await database.query('SHOW TABLES')).map((row) => Object.values(row)[0] as string);
  const rows = new Map<string, object[]>();
  const reader = await connect();
  await reader.query('START TRANSACTION WITH CONSISTENT SNAPSHOT');
  for (const table of tables) rows.set(table, (await reader.query(`SELECT * FROM ${table}`))[0] as object[]);
  await reader.end();

  return async (beforeAppsSeeIt?: (writer: Connection) => Promise<unknown>) => {
    const writer = await connect();
    await writer.query(`LOCK TABLES ${tables.map((table) => `${table} WRITE`).join()}`);
    for (const [table, old] of rows) {
      await writer.query(`DELETE FROM ${table}`);
      if (old.length > 0) await writer.query(`INSERT INTO ${table} VALUES ?`, [old.map(Object.values)]);
    }
    await beforeAppsSeeIt?.(writer);
    await writer.query('ALTER TABLE payments AUTO_INCREMENT = 1');
    await writer.end();
  };
}
