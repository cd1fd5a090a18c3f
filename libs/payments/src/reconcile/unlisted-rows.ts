import type { Database } from '#platform';
import { Operation } from '../model/operation.entity.js';
import { Payment } from '../model/payment.entity.js';
import type { Difference } from './differences.js';

const PAGE_ROWS = 5000;
const SLOW = { timeout: 60_000 };

export interface Listing {
  provider: string;
  from: Date;
  to: Date;
  /** Until when the list is complete, and the end of the time that was asked for. */
  listedAt: Date;
  listedUntil: Date;
  providerIds: Set<string>;
}

/** The period's payments and refunds that moved money according to Paybelt, and that the provider did not list. */
export async function findUnlisted(database: Database, listing: Listing): Promise<Difference[]> {
  const differences: Difference[] = [];
  const isUnlisted = (providerId: string | null, startedAt: Date | null, updatedAt: Date | null): boolean =>
    !listing.providerIds.has(providerId ?? '') &&
    !(startedAt && startedAt >= listing.listedUntil) &&
    !(updatedAt && updatedAt >= listing.listedAt);
  const add = (kind: Difference['kind'], payment: Payment, row: Payment | Operation): void => {
    const detail = `${kind === 'refund' ? row.id : 'It'} is ${row.status} in Paybelt`;
    const money = { amount: row.amount!, currency: payment.currency! };
    const ids = { payment_id: payment.id, provider_id: row.provider_id };
    differences.push({ problem: 'missing_at_provider', kind, ...ids, ...money, detail, repairable: false });
  };

  for (const status of ['succeeded', 'authorized']) {
    for await (const payment of paymentsOf(database, listing, status)) {
      // Some providers give a charge its id, and list it, only once it is captured.
      if (status === 'authorized' && payment.provider_id === null) continue;
      if (isUnlisted(payment.provider_id, payment.charge_started_at, payment.updated_at))
        add('charge', payment, payment);
    }
  }
  for await (const refund of refundsOf(database, listing)) {
    if (isUnlisted(refund.provider_id, refund.started_at, refund.updated_at))
      add('refund', refund.payment, refund);
  }
  return differences;
}

async function* paymentsOf(
  database: Database,
  { provider, from, to }: Listing,
  status: string,
): AsyncGenerator<Payment> {
  const columns =
    'id payment_id status payment_date amount currency provider_id charge_started_at updated_at';
  for (let after = { time: from, row: '0' }; ;) {
    const page = await database.run(
      (manager) =>
        manager
          .createQueryBuilder(Payment, 'p')
          .select(columns.split(' ').map((column) => `p.${column}`))
          .useIndex('by_status')
          .where({ status, provider })
          .andWhere('p.payment_date < :to', { to })
          .andWhere('(p.payment_date > :time OR p.payment_date = :time AND p.payment_id > :row)', after)
          .orderBy({ 'p.payment_date': 'ASC', 'p.payment_id': 'ASC' })
          .limit(PAGE_ROWS)
          .getMany(),
      SLOW,
    );
    yield* page;
    if (page.length < PAGE_ROWS) return;
    after = { time: page.at(-1)!.payment_date!, row: page.at(-1)!.payment_id };
  }
}

async function* refundsOf(
  database: Database,
  { provider, from, to }: Listing,
): AsyncGenerator<Operation & { payment: Payment }> {
  for (let after = { time: from, id: '' }; ;) {
    const page = await database.run(
      (manager) =>
        manager
          .createQueryBuilder(Operation, 'refund')
          .innerJoinAndMapOne('refund.payment', Payment, 'p', 'p.payment_id = refund.payment_id')
          .where({ kind: 'refund', status: 'succeeded' })
          .andWhere('p.provider = :provider AND refund.created_at < :to', { provider, to })
          .andWhere('(refund.created_at > :time OR refund.created_at = :time AND refund.id > :id)', after)
          .orderBy({ 'refund.created_at': 'ASC', 'refund.id': 'ASC' })
          .limit(PAGE_ROWS)
          .getMany(),
      SLOW,
    );
    yield* page as (Operation & { payment: Payment })[];
    if (page.length < PAGE_ROWS) return;
    after = { time: page.at(-1)!.created_at, id: page.at(-1)!.id };
  }
}
