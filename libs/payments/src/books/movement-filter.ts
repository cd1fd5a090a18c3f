import { columnSql, sqlValue } from '#platform';
import { parseId } from '../model/payment-id.js';
import { Payment } from '../model/payment.entity.js';
import type { MovementIndex, MovementSource } from './movement-sources.js';
import type { MovementFilter } from './movements.dto.js';

const GROUPS = ['currency', 'kind', 'provider', 'client'] as const;

/** The filter's conditions on the columns of the sums. Empty if it has none. */
export function groupFilterSql(
  filter: MovementFilter,
  column = (group: (typeof GROUPS)[number]): string => group,
): string {
  return GROUPS.flatMap((group) =>
    filter[group] ? `${column(group)} = ${sqlValue(filter[group].trim())}` : [],
  ).join(' AND ');
}

/** All of the filter's conditions but its period. */
export function matchesSql(source: MovementSource, filter: MovementFilter): string {
  const { payment, payout } = filter;
  const conditions = [
    groupFilterSql(filter, (group) => (group === 'client' ? 'payment.client' : source[group])) || 'TRUE',
  ];
  if (payout) conditions.push(`${source.payout} = ${sqlValue(Buffer.from(payout.trim()))}`);
  if (payment) {
    const id = columnSql(Payment, 'id', parseId(payment)!);
    conditions.push(
      `${source.payment_id} = (SELECT payment_id FROM payments AS named WHERE named.id = ${id})`,
    );
  }
  return conditions.join(' AND ');
}

export function indexFor({ payment, payout }: MovementFilter): MovementIndex {
  return payment ? 'PRIMARY' : payout ? 'by_payout' : 'by_time';
}
