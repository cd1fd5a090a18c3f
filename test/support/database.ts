import { randomBytes } from 'node:crypto';
import { createConnection } from 'mysql2/promise';

export interface TestDatabase {
  url: string;
  name: string;
  query<Row = Record<string, any>>(sql: string, values?: unknown[]): Promise<Row[]>;
  count(table: string, where?: string): Promise<number>;
  close(): Promise<void>;
}

/** An empty database, by default on the server that all test files share. close() drops it only there. */
export async function createDatabase(serverUrl?: string): Promise<TestDatabase> {
  const server = openDatabase(serverUrl ?? process.env.TEST_MYSQL_URL!);
  const url = new URL(server.url);
  const name = `test_${randomBytes(8).toString('hex')}`;
  url.pathname = name;
  await server.query(`CREATE DATABASE ${name}`);
  const close = async () => {
    if (!serverUrl) await server.query(`DROP DATABASE ${name}`);
  };
  return { ...openDatabase(url.href), close };
}

/** Each query has a connection of its own, so that none is stale after a test has killed the server. */
export function openDatabase(url: string): TestDatabase {
  async function query<Row>(sql: string, values?: unknown[]): Promise<Row[]> {
    const connection = await createConnection({
      uri: url,
      allowPublicKeyRetrieval: true,
      charset: 'utf8mb4',
      timezone: 'Z',
      dateStrings: true,
      supportBigNumbers: true,
      bigNumberStrings: true,
    });
    try {
      await connection.query("SET time_zone = '+00:00'");
      const [rows] = await connection.query(sql, values);
      return rows as Row[];
    } finally {
      await connection.end().catch(() => connection.destroy());
    }
  }

  async function count(table: string, where = 'TRUE') {
    const [{ total }] = await query<{ total: string }>(
      `SELECT COUNT(*) AS total FROM ${table} WHERE ${where}`,
    );
    return Number(total);
  }

  return { url, name: new URL(url).pathname.slice(1), query, count, close: async () => {} };
}
