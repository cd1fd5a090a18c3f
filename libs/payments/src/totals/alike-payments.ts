import { toTenThousandths } from '../model/money.js';
import type { NewPayment } from '../model/new-payment.js';
import { quarterHourOf } from './sums-table.js';

/** New payments of one quarter hour that no table of sums tells apart. */
export interface AlikePayments {
  /** The first of them. */
  payment: NewPayment;
  /** The start of their quarter hour, in seconds since 1970. */
  moment: number;
  count: number;
  /** In ten-thousandths. */
  amount: bigint;
}

/** The totals and the books each ask for the groups of the same batch. */
const groupsOfBatch = new WeakMap<readonly NewPayment[], AlikePayments[]>();

/** The payments of a batch are mostly alike, and comparing one with the latest of its mode costs less than a key. */
export function groupAlike(payments: readonly NewPayment[]): AlikePayments[] {
  let groups = groupsOfBatch.get(payments);
  if (groups) return groups;
  groupsOfBatch.set(payments, (groups = []));
  const latestOfMode = new Map<string, AlikePayments>();
  for (const payment of payments) {
    const moment = quarterHourOf(payment.payment_date);
    let group = latestOfMode.get(payment.payment_mode);
    if (group?.moment !== moment || !areAlike(group.payment, payment)) {
      groups.push((group = { payment, moment, count: 0, amount: 0n }));
      latestOfMode.set(payment.payment_mode, group);
    }
    group.count++;
    group.amount += toTenThousandths(payment.amount);
  }
  return groups;
}

function areAlike(a: NewPayment, b: NewPayment): boolean {
  return a.currency === b.currency && a.status === b.status && a.client === b.client;
}
