import type { EntityManager } from 'typeorm';
import { idDigits } from '../model/payment-id.js';
import { MOST_VALUES_PER_LIST } from '../model/payment-sql.js';

/** The date of each of these payments that is stored, in milliseconds since 1970. */
export async function readStoredDates(manager: EntityManager, ids: string[]): Promise<Map<string, number>> {
  const dates = new Map<string, number>();
  for (let start = 0; start < ids.length; start += MOST_VALUES_PER_LIST) {
    const list = ids.slice(start, start + MOST_VALUES_PER_LIST).map((id) => `x'${idDigits(id)}'`);
    const found = await manager.query<{ id: string; second: string }[]>(
      `SELECT CONCAT('pay_', LOWER(HEX(id))) AS id, TIMESTAMPDIFF(SECOND, '1970-01-01', payment_date) AS second
       FROM payments FORCE INDEX (by_key) WHERE id IN (${list.join()}) AND status <> 'rejected'`,
    );
    for (const { id, second } of found) dates.set(id, Number(second) * 1000);
  }
  return dates;
}
