import type { EntityManager } from 'typeorm';
import { Payment } from './payment.entity.js';

/** For many rows at once. `find()` treats every column of every row, where only three need a conversion. */
export async function selectPayments(manager: EntityManager, clauses: string): Promise<Payment[]> {
  const rows = await manager.query<Record<string, unknown>[]>(`SELECT * FROM payments ${clauses}`);
  const { dataSource } = manager;
  for (const column of dataSource.getMetadata(Payment).columns) {
    if (!column.transformer && column.type !== 'simple-json') continue;
    const name = column.propertyName;
    for (const row of rows) row[name] = dataSource.driver.prepareHydratedValue(row[name], column);
  }
  return rows as unknown as Payment[];
}
