import type { EntityManager } from 'typeorm';
import { idDigits } from '../model/payment-id.js';
import { MOST_VALUES_PER_LIST } from '../model/payment-sql.js';
import type { FormerId } from './row-ids.js';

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

/** Those of the former ids that name a stored payment. */
export async function findFormer(manager: EntityManager, candidates: FormerId[]): Promise<Set<FormerId>> {
  if (candidates.length === 0 || !(await mayHaveAny(manager, candidates))) return new Set();
  const ids = candidates.map(({ id }) => id());
  const dates = await readStoredDates(manager, ids);
  // The former id of 13:00 in Berlin is also the id of 12:00 as written. The stored date shows which of them it is.
  return new Set(
    candidates.filter(
      ({ moment }, index) =>
        dates.has(ids[index]) && (moment === undefined || moment === dates.get(ids[index])),
    ),
  );
}

/** Most files cover a time without payments, and one look at the dates then saves hashing and looking up each row. */
async function mayHaveAny(manager: EntityManager, candidates: FormerId[]): Promise<boolean> {
  const moments = candidates.map(({ moment }) => moment);
  if (!moments.every((moment) => moment !== undefined)) return true;
  const range = [Math.min(...moments), Math.max(...moments)].map((moment) => new Date(moment));
  const found = await manager.query<unknown[]>(
    'SELECT 1 FROM payments WHERE payment_date BETWEEN ? AND ? LIMIT 1',
    range,
  );
  return found.length > 0;
}
