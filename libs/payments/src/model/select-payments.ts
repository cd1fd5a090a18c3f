import type { EntityManager } from 'typeorm';
import { columnSql, hydrate } from '#platform';
import { Payment } from './payment.entity.js';

export async function selectPayments(manager: EntityManager, clauses: string): Promise<Payment[]> {
  return hydrate(manager, Payment, await manager.query(`SELECT * FROM payments ${clauses}`));
}

/** In no particular order. Unknown ids are left out. */
export async function selectPaymentsById(manager: EntityManager, ids: readonly string[]): Promise<Payment[]> {
  if (ids.length === 0) return [];
  const list = ids.map((id) => columnSql(Payment, 'id', id)).join();
  return selectPayments(manager, `FORCE INDEX (by_key) WHERE id IN (${list})`);
}
