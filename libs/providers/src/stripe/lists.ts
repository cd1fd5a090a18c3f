import type Stripe from 'stripe';
import type { FeeRecord, ListedPeriod, PayoutItem, PayoutRecord, ProviderRecord } from '#payments';
import { fromStripeAmount } from './amounts.js';
import { unknownOutcome } from './errors.js';
import { expanded, idOf, PAYMENT_ID_KEY, recordOfDispute, recordOfIntent, timeOf } from './objects.js';
import type { StripeRefunds } from './refunds.js';

type Transaction = Stripe.BalanceTransaction;

const RETRIED = { maxNetworkRetries: 3 };

/** Reads a period of Stripe's books, for a reconciliation. */
export class StripeLists {
  constructor(
    private readonly stripe: Stripe,
    private readonly refunds: StripeRefunds,
  ) {}

  async *records(period: ListedPeriod): AsyncIterable<ProviderRecord> {
    const { paymentIntents, refunds, disputes } = this.stripe;
    const page = { created: rangeOf(period), limit: 100 };
    const intents = paymentIntents.list(
      { ...page, expand: ['data.latest_charge.balance_transaction'] },
      RETRIED,
    );
    for await (const intent of intents) yield recordOfIntent(intent);
    const expand = ['data.payment_intent', 'data.balance_transaction', 'data.failure_balance_transaction'];
    for await (const refund of refunds.list({ ...page, expand }, RETRIED)) {
      yield* await this.refunds.recordsOf(refund);
    }
    const fetchedAt = Date.now();
    for await (const dispute of disputes.list(page, RETRIED)) yield recordOfDispute(dispute, fetchedAt);
  }

  async *fees(period: ListedPeriod): AsyncIterable<FeeRecord> {
    for await (const transaction of this.transactions({ created: rangeOf(period) })) {
      const fee = itemsOf(transaction).find(({ kind }) => kind === 'fee');
      if (!fee) continue;
      const { providerId, amount, currency } = fee;
      const source = sourceOf(transaction);
      const payment = {
        chargeProviderId: idOf(source?.payment_intent),
        paymentId: source?.metadata?.[PAYMENT_ID_KEY],
      };
      yield { providerId, amount, currency, bookedAt: timeOf(transaction.created)!, ...payment };
    }
  }

  async *payouts(period: ListedPeriod): AsyncIterable<PayoutRecord> {
    const params = { arrival_date: rangeOf(period), status: 'paid', limit: 100 };
    for await (const payout of this.stripe.payouts.list(params, RETRIED)) {
      yield {
        providerId: payout.id,
        amount: fromStripeAmount(payout.amount, payout.currency),
        currency: payout.currency.toUpperCase(),
        arrivedAt: timeOf(payout.arrival_date)!,
        items: this.itemsOfPayout(payout),
      };
    }
  }

  /** Stripe can tell what an automatic payout is made of, and not a manual one. */
  private async *itemsOfPayout({ id, reconciliation_status }: Stripe.Payout): AsyncIterable<PayoutItem> {
    if (reconciliation_status !== 'completed') return;
    try {
      for await (const transaction of this.transactions({ payout: id })) {
        if (idOf(transaction.source) !== id) yield* itemsOf(transaction);
      }
    } catch (error) {
      unknownOutcome(error);
    }
  }

  private transactions(filter: Stripe.BalanceTransactionListParams): AsyncIterable<Transaction> {
    return this.stripe.balanceTransactions.list({ ...filter, limit: 100, expand: ['data.source'] }, RETRIED);
  }
}

/** A transaction's gross amount, and its fee apart from that. */
function itemsOf(transaction: Transaction): PayoutItem[] {
  const { id, amount, fee, net, currency, reporting_category: category } = transaction;
  const item = (kind: PayoutItem['kind'], providerId: string, units: number): PayoutItem[] =>
    units === 0
      ? []
      : [{ kind, providerId, amount: fromStripeAmount(units, currency), currency: currency.toUpperCase() }];
  if (category === 'fee') return item('fee', id, net);

  const source = sourceOf(transaction);
  const fees = item('fee', id, -fee);
  if (source?.object === 'charge' || (source && category === 'partial_capture_reversal')) {
    return [...item('charge', idOf(source.payment_intent) ?? source.id, amount), ...fees];
  }
  return [...item(source?.object ?? 'other', source?.id ?? id, amount), ...fees];
}

function sourceOf(transaction: Transaction): Stripe.Charge | Stripe.Refund | Stripe.Dispute | undefined {
  const source = expanded(transaction.source);
  return source?.object === 'charge' || source?.object === 'refund' || source?.object === 'dispute'
    ? source
    : undefined;
}

function rangeOf({ from, to }: ListedPeriod): Stripe.RangeQueryParam {
  return { gte: Math.ceil(from.getTime() / 1000), lt: Math.ceil(to.getTime() / 1000) };
}
