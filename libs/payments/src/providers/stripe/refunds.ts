import type Stripe from 'stripe';
import type { ProviderAnswer, ProviderCall, Refund } from '../../model/provider.js';
import { toStripeAmount } from './amounts.js';
import { detailsOf, isRefusal } from './errors.js';
import { answerOfRefund, PAYMENT_ID_KEY, REFUND_ID_KEY, stripeMetadata } from './objects.js';

/**
 * Each request that Stripe accepts makes a new refund, so a refund is only ever sent under one key. If Stripe
 * keeps replaying a 5xx under it, the outcome stays unknown until the refund turns up in the intent's list.
 */
export class StripeRefunds {
  constructor(private readonly api: Stripe['refunds']) {}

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
}
