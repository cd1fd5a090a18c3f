import { newId } from '../store.js';
import { type Account, unixTime } from './account.js';
import type { Dispute, Intent } from './objects.js';

const DISPUTE_FEE = 1500;

export function openDispute(account: Account, intent: Intent, amount: number, status: string): Dispute {
  const dispute: Dispute = {
    id: newId('dp'),
    object: 'dispute',
    amount,
    balance_transactions: [],
    created: unixTime(),
    currency: intent.currency,
    payment_intent: intent.id,
    reason: 'fraudulent',
    status,
  };
  moveMoney(account, dispute);
  return account.save(dispute, 'charge.dispute.created');
}

export function changeDispute(account: Account, dispute: Dispute, status: string): void {
  dispute.status = status;
  moveMoney(account, dispute);
  const isClosed = ['won', 'lost', 'warning_closed'].includes(status);
  account.save(dispute, isClosed ? 'charge.dispute.closed' : 'charge.dispute.updated');
}

export function holdsMoney({ status }: Dispute): boolean {
  return status !== 'won' && !status.startsWith('warning_');
}

/** Stripe takes the amount and a fee when a dispute becomes a chargeback, and gives the amount back if it is won. */
function moveMoney(account: Account, dispute: Dispute): void {
  const { id: source, amount, currency, balance_transactions: earlier = [] } = dispute;
  const wasHeld = earlier.length % 2 === 1;
  if (holdsMoney(dispute) === wasHeld) return;
  const fields = { type: 'adjustment', currency, source };
  const transaction = wasHeld
    ? account.book({ ...fields, reporting_category: 'dispute_reversal', amount })
    : account.book({ ...fields, reporting_category: 'dispute', amount: -amount }, DISPUTE_FEE);
  dispute.balance_transactions = [...earlier, transaction];
}
