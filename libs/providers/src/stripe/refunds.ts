import type Stripe from 'stripe';
import type { ProviderAnswer, ProviderCall, Refund, RefundRecord } from '#payments';
import { toStripeAmount } from './amounts.js';
import { detailsOf, isMissing, isRefusal } from './errors.js';
import {
  answerOfRefund,
  expanded,
  idOf,
  PAYMENT_ID_KEY,
  recordOfRefund,
  REFUND_ID_KEY,
  stripeMetadata,
} from './objects.js';

/**
 * Each request that Stripe accepts makes a new refund, so a refund is only ever sent under one key. If Stripe
 * keeps replaying a 5xx under it, the outcome stays unknown until the refund turns up in the intent's list.
 */
export class StripeRefunds {
  private readonly api: Stripe['refunds'];

  constructor(private readonly stripe: Stripe) {
    this.api = stripe.refunds;
  }

  async refund(refund: Refund, { signal }: ProviderCall): Promise<ProviderAnswer> {
    const { id, amount, currency, reason, metadata, charge } = refund;
    if (charge.providerId === null) return { status: 'failed', reason: 'payment_has_no_intent' };
    // After a restore, a client can ask again for a refund that Paybelt has forgotten and whose key has expired.
    const earlier = await this.check(refund);
    if (earlier.status !== 'never_received') return earlier;
    signal.throwIfAborted();

    const own = {
      [PAYMENT_ID_KEY]: charge.id,
      [REFUND_ID_KEY]: id,
      ...(reason && { paybelt_reason: reason }),
    };
    const params: Stripe.RefundCreateParams = {
      payment_intent: charge.providerId,
      amount: toStripeAmount(amount, currency),
      metadata: stripeMetadata(own, metadata),
    };
    // Without an amount, Stripe would refund everything.
    if (params.amount === undefined) return { status: 'failed', reason: 'amount_not_expressible' };
    try {
      const created = await this.api.create(params, { idempotencyKey: id });
      return { ...answerOfRefund(created), requestId: created.lastResponse.requestId };
    } catch (error) {
      if (!isRefusal(error)) throw error;
      return { status: 'failed', ...detailsOf(error) };
    }
  }

  async check({ id, providerId, charge }: Refund): Promise<ProviderAnswer> {
    if (charge.providerId === null) return { status: 'never_received' };
    try {
      if (providerId !== null) return answerOfRefund(await this.api.retrieve(providerId));
      for await (const refund of this.api.list({ payment_intent: charge.providerId, limit: 100 })) {
        if (refund.metadata?.[REFUND_ID_KEY] === id) return answerOfRefund(refund);
      }
      return { status: 'never_received' };
    } catch (error) {
      // Stripe never forgets an intent or a refund, so the key must be another account's.
      if (isRefusal(error)) return { status: 'unavailable', ...detailsOf(error) };
      throw error;
    }
  }

  async list(filter: { payment_intent: string } | { charge: string }): Promise<RefundRecord[]> {
    const records: RefundRecord[] = [];
    for await (const refund of this.api.list({ ...filter, limit: 100 }))
      records.push(...(await this.recordsOf(refund)));
    return records;
  }

  /** The refund's record, unless it is no real refund. */
  async recordsOf(refund: Stripe.Refund): Promise<RefundRecord[]> {
    return (await this.isReleasedAuthorization(refund)) ? [] : [recordOfRefund(refund)];
  }

  /**
   * Under API versions before 2025-03-31, Stripe makes a Refund of whatever part of an authorization is not captured.
   * That money never moved, so it must not count as refunded.
   */
  private async isReleasedAuthorization(refund: Stripe.Refund): Promise<boolean> {
    const intentId = idOf(refund.payment_intent);
    if (refund.metadata?.[REFUND_ID_KEY] || intentId === undefined) return false;
    try {
      const intent = expanded(refund.payment_intent) ?? (await this.stripe.paymentIntents.retrieve(intentId));
      if (intent.capture_method !== 'manual') return false;
      if (intent.status === 'canceled') return true;
      if (refund.amount !== intent.amount - intent.amount_received) return false;
      // A real refund can be for the same amount, and only Stripe's own books tell the two apart.
      const { balance_transaction } = await this.api.retrieve(refund.id, { expand: ['balance_transaction'] });
      return expanded(balance_transaction)?.reporting_category === 'partial_capture_reversal';
    } catch (error) {
      if (isMissing(error)) return false;
      throw error;
    }
  }
}
