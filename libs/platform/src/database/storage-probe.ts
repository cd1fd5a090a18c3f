import type { DataSource, EntityManager, EntityMetadata } from 'typeorm';
import { isRefusedRow } from './failures.js';
import { insertSql } from './insert-sql.js';
import { Session } from './session.js';

/** What an entity class can ask of the probe. */
interface ProbedEntity {
  new (): object;
  /** The table is one row that every commit locks. */
  probeLock?: boolean;
  /** A row to insert and roll back. */
  probeRow?(): object;
}

/**
 * Throws MySQL's own error if rows could not be stored now. No list of settings can tell that, so it tries: it
 * locks the rows that every commit needs, writes no row to each entity's table, and one real row
 * where the entity offers one. All is rolled back.
 */
export async function probeStorage(manager: EntityManager): Promise<void> {
  const entities = manager.dataSource.entityMetadatas.filter(({ tableType }) => tableType === 'regular');
  // Outside a transaction the lock ends with the statement, so the probe holds up no commit.
  for (const { tableName } of entities.filter(({ target }) => (target as ProbedEntity).probeLock)) {
    await manager.query(`SELECT 1 FROM \`${tableName}\` FOR UPDATE`);
  }
  await manager.query('START TRANSACTION');
  for (const entity of entities) await manager.query(emptyInsert(entity));
  for (const entity of entities.map(({ target }) => target as ProbedEntity)) {
    if (!entity.probeRow) continue;
    await manager.query(insertSql(entity, [entity.probeRow()])).catch((error: unknown) => {
      // An operator's constraint or trigger may refuse this made-up row and still take real ones.
      if (!isRefusedRow(error)) throw error;
    });
  }
  await manager.query('ROLLBACK');
}

/** For a command that has no `Database`: why MySQL would not store a payment now, or undefined if it would. */
export async function storageProblem(dataSource: DataSource): Promise<string | undefined> {
  const session = new Session(dataSource);
  try {
    await session.open();
    await probeStorage(session.runner.manager);
    return undefined;
  } catch (error) {
    await session.undo().catch(() => undefined);
    return (error as Error).message;
  } finally {
    session.release();
  }
}

function emptyInsert({ tableName, columns }: EntityMetadata): string {
  const names = columns
    .filter((column) => column.isInsert && !column.isVirtualProperty && !column.asExpression)
    .map(({ databaseName }) => `\`${databaseName}\``)
    .join();
  return `INSERT INTO \`${tableName}\` (${names}) SELECT ${names} FROM \`${tableName}\` WHERE FALSE`;
}
