import type { EntityManager } from 'typeorm';
import { columnSql } from '#platform';
import { Payment } from './payment.entity.js';

/** For hot paths. `find()` converts every column of every row, where only a few need it. */
export async function selectPayments(manager: EntityManager, clauses: string): Promise<Payment[]> {
  const rows = await manager.query<Record<string, unknown>[]>(`SELECT * FROM payments ${clauses}`);
  const { dataSource } = manager;
  for (const column of dataSource.getMetadata(Payment).columns) {
    if (!column.transformer) continue;
    const name = column.propertyName;
    for (const row of rows) {
      if (row[name] !== null) row[name] = dataSource.driver.prepareHydratedValue(row[name], column);
    }
  }
  return rows as unknown as Payment[];
}

/** In no particular order. Unknown ids are left out. */
export async function selectPaymentsById(manager: EntityManager, ids: readonly string[]): Promise<Payment[]> {
  if (ids.length === 0) return [];
  const list = ids.map((id) => columnSql(Payment, 'id', id)).join();
  return selectPayments(manager, `FORCE INDEX (by_key) WHERE id IN (${list})`);
}
