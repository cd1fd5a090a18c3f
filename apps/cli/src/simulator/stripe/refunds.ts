import type Stripe from 'stripe';
import type { Reply } from '../scenario.js';
import { newId } from '../store.js';
import { type Account, scriptOf, unixTime } from './account.js';
import { holdsMoney } from './disputes.js';
import type { Intent, Refund } from './objects.js';
import {
  amountError,
  listPage,
  mergedMetadata,
  metadataError,
  type Sent,
  unknownParameter,
} from './parameters.js';
import { found, invalidRequest, missing, unexpectedState } from './reply.js';

/** The simulator's refunds. As at Stripe, each accepted request makes a new one, up to what was received. */
export class Refunds {
  constructor(private readonly account: Account) {
    for (const refund of account.all('refund')) this.scheduleLater(refund);
  }

  create(params: Sent<Stripe.RefundCreateParams>): Reply {
    const intent = this.account.get('payment_intent', params.payment_intent);
    if (!intent) return missing('payment_intent', params.payment_intent ?? null, 'payment_intent');
    if (intent.status !== 'succeeded') return unexpectedState(intent);
    if (this.account.all('dispute', intent.id).some(holdsMoney)) {
      return invalidRequest(400, 'charge_disputed', 'This charge has been charged back');
    }
    const left = intent.amount_received - this.refunded(intent);
    if (left === 0) return invalidRequest(400, 'charge_already_refunded', 'Already refunded');
    const [amount, metadata] = [Number(params.amount ?? left), mergedMetadata(params.metadata)];
    if (amount > left) return invalidRequest(400, 'amount_too_large', 'More than is unrefunded', 'amount');
    const error =
      unknownParameter(params, ['amount', 'metadata', 'payment_intent']) ??
      amountError(amount, intent.currency) ??
      metadataError(metadata);
    if (error) return error;

    const { afterwards, refund: [status] = ['succeeded'] } = scriptOf(intent);
    const { paybelt_refund_id: name } = metadata;
    return this.account.scenario.withFaults(name, name ? afterwards : undefined, () => {
      const refund = { ...newRefund(this.account, intent, amount, 'refund'), metadata, status };
      this.scheduleLater(this.account.save(refund, 'refund.created'));
      return found(refund);
    });
  }

  list(query: URLSearchParams): Reply {
    const chargeId = query.get('charge');
    const intentId = chargeId
      ? (this.account.get('charge', chargeId)?.payment_intent ?? chargeId)
      : query.get('payment_intent');
    if (intentId && !this.account.get('payment_intent', intentId)) {
      return missing('payment_intent', intentId, 'payment_intent');
    }
    return listPage(this.account.all('refund', intentId ?? undefined), query);
  }

  fail(refund: Refund): void {
    if (refund.status === 'failed') return;
    const { id: source, amount, currency } = refund;
    const { id } = this.account.book({
      type: 'refund_failure',
      reporting_category: 'refund_failure',
      amount,
      currency,
      source,
    });
    const failure = {
      status: 'failed',
      failure_reason: 'expired_or_canceled_card',
      failure_balance_transaction: id,
    };
    this.account.save(Object.assign(refund, failure), 'refund.failed');
  }

  private refunded(intent: Intent): number {
    const isRelease = ({ balance_transaction: id }: Refund): boolean =>
      this.account.get('balance_transaction', id)?.reporting_category === 'partial_capture_reversal';
    const refunds = this.account
      .all('refund', intent.id)
      .filter((refund) => refund.status !== 'failed' && !isRelease(refund));
    return refunds.reduce((sum, { amount }) => sum + amount, 0);
  }

  private scheduleLater(refund: Refund): void {
    const [first, later] = scriptOf(this.account.get('payment_intent', refund.payment_intent)!).refund ?? [];
    if (!later || refund.status !== first) return;
    this.account.scenario.later(() => {
      if (later === 'failed') this.fail(refund);
      else if (refund.status === first)
        this.account.save(Object.assign(refund, { status: later }), 'refund.updated');
    });
  }
}

/** Takes the amount from the balance under `category`, unless that is null. The refund is not saved yet. */
export function newRefund(account: Account, intent: Intent, amount: number, category: string | null): Refund {
  const [id, { currency }] = [newId('re'), intent];
  const transaction =
    category &&
    account.book({ type: 'refund', reporting_category: category, amount: -amount, currency, source: id });
  return {
    id,
    object: 'refund',
    amount,
    balance_transaction: transaction ? transaction.id : null,
    charge: intent.latest_charge,
    created: unixTime(),
    currency,
    metadata: {},
    payment_intent: intent.id,
    status: 'succeeded',
  };
}
