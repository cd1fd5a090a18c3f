import { newId } from '../store.js';
import { type Account, unixTime } from './account.js';
import type { Payout } from './objects.js';

export function balanceOf(account: Account): Record<string, number> {
  const balance: Record<string, number> = {};
  for (const { currency, net } of account.all('balance_transaction'))
    balance[currency] = (balance[currency] ?? 0) + net;
  return balance;
}

/** An automatic payout of every transaction that has none yet. It arrives at once. */
export function payOut(account: Account, currency: string): Payout {
  const [id, amount, now] = [newId('po'), balanceOf(account)[currency] ?? 0, unixTime()];
  account.book({ type: 'payout', reporting_category: 'payout', amount: -amount, currency, source: id });
  for (const transaction of account.all('balance_transaction')) {
    if (transaction.currency === currency && !transaction.payout)
      account.save(Object.assign(transaction, { payout: id }));
  }
  return account.save({
    id,
    object: 'payout',
    amount,
    arrival_date: now,
    created: now,
    currency,
    reconciliation_status: 'completed',
    status: 'paid',
  });
}
