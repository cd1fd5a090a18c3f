import type { Connection } from 'mysql2';
import { type EntityManager, QueryFailedError } from 'typeorm';
import { formatQuery } from '#platform';

/**
 * Resolves to the result of each statement. A processor sends them in one round trip, so MySQL never waits for it
 * while it holds the head. A gateway's connections take one statement at a time.
 */
export async function sendAll(manager: EntityManager, statements: string[]): Promise<unknown[]> {
  const { multipleStatements } = manager.dataSource.options.extra as { multipleStatements: boolean };
  if (multipleStatements) return manager.query(statements.join('; '));
  const results: unknown[] = [];
  for (const statement of statements) results.push(await manager.query(statement));
  return results;
}

/** Runs `work`, and adds the SQL of each write that succeeds in it to `writes`. */
export async function recordWrites<Result>(
  manager: EntityManager,
  writes: string[],
  work: (manager: EntityManager) => Promise<Result>,
): Promise<Result> {
  const runner = manager.queryRunner!;
  const connection = (await runner.connect()) as object;
  const query = runner.query.bind(runner) as (sql: string, ...rest: unknown[]) => Promise<unknown>;
  runner.query = (async (sql: string, values?: never[], isStructured?: boolean) => {
    const result = await query(sql, values, isStructured);
    if (!isPlainRead(sql)) writes.push(formatQuery.call(connection, sql, values));
    return result;
  }) as typeof runner.query;
  try {
    return await work(manager);
  } finally {
    Reflect.deleteProperty(runner, 'query');
  }
}

/** One SELECT that sets no variable. */
function isPlainRead(sql: string): boolean {
  return /^[\s(]*SELECT\b/i.test(sql) && !/;|:=|\bINTO\b/i.test(sql);
}

/** Resolves to the statements that free the variables again. */
export async function setBinaries(manager: EntityManager, binaries: readonly Buffer[]): Promise<string[]> {
  for (const [place, bytes] of binaries.entries()) await setVariable(manager, `@binary${place}`, bytes);
  return binaries.map((_, place) => `SET @binary${place} = NULL`);
}

/** TypeORM sends only text. A prepared statement carries the bytes as they are, which takes half the CPU time. */
async function setVariable(manager: EntityManager, name: string, bytes: Buffer): Promise<void> {
  const sql = `SET ${name} = CAST(? AS BINARY)`;
  const connection = ((await manager.queryRunner!.connect()) as Connection).promise();
  try {
    await connection.execute(sql, [bytes]);
    // The server keeps a statement's last values, and has room for only so many statements.
    connection.unprepare(sql);
  } catch (error) {
    throw new QueryFailedError(sql, [], error as Error);
  }
}
