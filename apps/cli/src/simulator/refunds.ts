import { type Account, newId, scriptOf, unixTime } from './account.js';
import { unexpectedState } from './intents.js';
import type { Intent, Refund } from './objects.js';
import { amountError, listPage, metadataError, metadataOf } from './parameters.js';
import { found, invalidRequest, missing, type Reply } from './reply.js';

/** The simulator's refunds. As at Stripe, each accepted request makes a new one, up to what was received. */
export class Refunds {
  constructor(private readonly account: Account) {
    for (const refund of account.all('refund')) this.scheduleLater(refund);
  }

  create(form: URLSearchParams): Reply {
    const intent = this.account.get('payment_intent', form.get('payment_intent'));
    if (!intent) return missing('payment_intent', form.get('payment_intent'), 'payment_intent');
    if (intent.status !== 'succeeded') return unexpectedState(intent);
    if (this.account.all('dispute', intent.id).some(({ status }) => status !== 'won')) {
      return invalidRequest(400, 'charge_disputed', 'This charge has been charged back');
    }
    const left = intent.amount_received - this.refunded(intent);
    if (left === 0) return invalidRequest(400, 'charge_already_refunded', 'Already refunded');
    const amount = Number(form.get('amount') ?? left);
    if (amount > left) return invalidRequest(400, 'amount_too_large', 'More than is unrefunded', 'amount');
    const error = amountError(amount, intent.currency) ?? metadataError(form);
    if (error) return error;

    const { afterwards, refund: [status] = ['succeeded'] } = scriptOf(intent);
    const refund: Refund = {
      id: newId('re'),
      object: 'refund',
      amount,
      charge: intent.id.replace('pi_', 'ch_'),
      created: unixTime(),
      currency: intent.currency,
      metadata: metadataOf(form),
      payment_intent: intent.id,
      status,
    };
    const { paybelt_refund_id: name } = refund.metadata;
    return this.account.withFaults(name, name ? afterwards : undefined, () => {
      this.account.save(refund, 'refund.created');
      this.scheduleLater(refund);
      return found(refund);
    });
  }

  list(query: URLSearchParams): Reply {
    const intentId = query.get('payment_intent') ?? query.get('charge')?.replace('ch_', 'pi_');
    if (intentId && !this.account.get('payment_intent', intentId)) {
      return missing('payment_intent', intentId, 'payment_intent');
    }
    return listPage(this.account.all('refund', intentId), query);
  }

  private refunded(intent: Intent): number {
    const refunds = this.account.all('refund', intent.id).filter(({ status }) => status !== 'failed');
    return refunds.reduce((sum, { amount }) => sum + amount, 0);
  }

  private scheduleLater(refund: Refund): void {
    const [first, later] = scriptOf(this.account.get('payment_intent', refund.payment_intent)!).refund ?? [];
    if (!later || refund.status !== first) return;
    this.account.later(() => {
      refund.status = later;
      if (later === 'failed') refund.failure_reason = 'expired_or_canceled_card';
      this.account.save(refund, later === 'failed' ? 'refund.failed' : 'refund.updated');
    });
  }
}
