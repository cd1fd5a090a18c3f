import { type EntityManager, In } from 'typeorm';
import { PaymentTotal } from './payment-total.entity.js';
import { DAY_SECONDS } from './sums-table.js';

/** How many payments have each of these statuses now. A status that none has is counted as 0. */
export async function countByStatus(
  manager: EntityManager,
  statuses: readonly string[],
): Promise<Map<string, number>> {
  const rows = await manager
    .createQueryBuilder(PaymentTotal, 'total')
    .select('total.status', 'status')
    .addSelect('SUM(total.payments)', 'count')
    .where({ span: DAY_SECONDS, status: In([...statuses]) })
    .groupBy('total.status')
    .getRawMany<{ status: string; count: string }>();
  return new Map(
    statuses.map((status) => [status, Number(rows.find((row) => row.status === status)?.count ?? 0)]),
  );
}
