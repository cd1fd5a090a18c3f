import type Stripe from 'stripe';
import type { Capture, Charge, ChargeCall, CheckCall, ProviderAnswer } from '#payments';
import { toStripeAmount } from './amounts.js';
import { detailsOf, isMissing, isRefusal, unknownOutcome } from './errors.js';
import { isKeyTaken, underKey } from './idempotency.js';
import {
  answerOfIntent,
  DECLINE_KEY,
  declineMark,
  declineOf,
  isDeclined,
  isUnconfirmed,
  PAYMENT_ID_KEY,
} from './objects.js';
import { confirmParams, expansionFor, intentParams, payerOf } from './parameters.js';

type Decline = Pick<ProviderAnswer, 'message' | 'requestId'> & { reason: string };

/**
 * Creates a PaymentIntent, stores its id, and only then confirms it. So each timeout that could have moved
 * money has an id to look up, and since an intent is paid at most once, so is the payment.
 */
export class StripeIntents {
  private readonly api: Stripe['paymentIntents'];

  constructor(private readonly stripe: Stripe) {
    this.api = stripe.paymentIntents;
  }

  async charge(charge: Charge, call: ChargeCall): Promise<ProviderAnswer> {
    if (charge.providerId !== null) return this.confirm(charge, charge.providerId, call.signal);
    const amount = toStripeAmount(charge.amount, charge.currency);
    if (amount === undefined) return { status: 'failed', reason: 'amount_not_expressible' };
    let intent: Stripe.PaymentIntent;
    try {
      intent = await this.create(charge, amount);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      return { status: 'failed', ...detailsOf(error) };
    }
    return this.confirm(charge, await call.saveProviderId(intent.id), call.signal);
  }

  async check(charge: Charge, { mayBeRestored }: CheckCall): Promise<ProviderAnswer> {
    const intentId =
      charge.providerId ?? (mayBeRestored ? (await this.findConfirmed(charge.id))?.id : undefined);
    return intentId === undefined ? { status: 'never_received' } : this.lookUp(charge, intentId);
  }

  async capture({ id, amount, currency, charge }: Capture): Promise<ProviderAnswer> {
    const params = { amount_to_capture: toStripeAmount(amount, currency), ...expansionFor(charge) };
    try {
      return answered(await underKey(id, (key) => this.api.capture(charge.providerId!, params, key)));
    } catch (error) {
      return this.afterRefusal(charge, charge.providerId!, error);
    }
  }

  async cancel(charge: Charge): Promise<ProviderAnswer> {
    const intentId = charge.providerId ?? (await this.findConfirmed(charge.id))?.id;
    if (intentId === undefined) return { status: 'never_received' };
    try {
      return answered(await this.api.cancel(intentId, { cancellation_reason: 'requested_by_customer' }));
    } catch (error) {
      return this.afterRefusal(charge, intentId, error);
    }
  }

  /** The search can lag by an hour. An intent that is younger is found through its idempotency key instead. */
  async findConfirmed(paymentId: string): Promise<Stripe.PaymentIntent | undefined> {
    const query = `metadata['${PAYMENT_ID_KEY}']:'${paymentId}'`;
    const { data } = await this.api.search({ query, limit: 100 });
    const confirmed = data.filter((intent) => !isUnconfirmed(intent));
    return confirmed.find(({ status }) => status !== 'canceled') ?? confirmed[0];
  }

  private async create(charge: Charge, amount: number): Promise<Stripe.PaymentIntent> {
    const params = intentParams(charge, amount, await this.customerOf(charge));
    return underKey(`${charge.id}:create`, async (key) => {
      try {
        return await this.api.create(params, key);
      } catch (error) {
        // The key made an intent with other parameters, and a restored database may not know that it was paid.
        const earlier = isKeyTaken(error) ? await this.findConfirmed(charge.id) : undefined;
        if (!earlier) throw error;
        return earlier;
      }
    });
  }

  private async customerOf(charge: Charge): Promise<string | undefined> {
    const { customer } = payerOf(charge);
    if (customer !== undefined || !charge.savePaymentMethod) return customer;
    const params = { metadata: { [PAYMENT_ID_KEY]: charge.id } };
    return (await underKey(`${charge.id}:customer`, (key) => this.stripe.customers.create(params, key))).id;
  }

  private async confirm(charge: Charge, intentId: string, signal: AbortSignal): Promise<ProviderAnswer> {
    let intent: Stripe.Response<Stripe.PaymentIntent>;
    try {
      intent = await underKey(`${charge.id}:confirm`, (key) => {
        signal.throwIfAborted();
        return this.api.confirm(intentId, confirmParams(charge), key);
      });
    } catch (error) {
      if (!isRefusal(error)) throw error;
      // Confirming an intent that is already paid is refused too, so only the intent can tell.
      const isAboutTheIntent =
        error.code === 'payment_intent_unexpected_state' || (isMissing(error) && error.statusCode === 404);
      if (isAboutTheIntent) return this.afterRefusal(charge, intentId, error);
      return this.close(charge, intentId, detailsOf(error));
    }
    return isDeclined(intent) ? this.close(charge, intentId, declineOf(intent)) : answered(intent);
  }

  private async lookUp(charge: Charge, intentId: string): Promise<ProviderAnswer> {
    try {
      const intent = await this.api.retrieve(intentId, expansionFor(charge));
      return isDeclined(intent) ? await this.close(charge, intentId, declineOf(intent)) : answered(intent);
    } catch (error) {
      // Stripe never forgets an intent, so the key must be another account's.
      if (isRefusal(error)) return { status: 'unavailable', ...detailsOf(error) };
      throw error;
    }
  }

  private async afterRefusal(charge: Charge, intentId: string, error: unknown): Promise<ProviderAnswer> {
    if (!isRefusal(error)) throw error;
    const answer = await this.lookUp(charge, intentId);
    const explainsItself = ['succeeded', 'failed', 'canceled'].includes(answer.status);
    return explainsItself ? answer : { ...answer, ...detailsOf(error) };
  }

  /** A declined intent can still be paid with another card, so the charge has failed only once it is canceled. */
  private async close(charge: Charge, intentId: string, decline: Decline): Promise<ProviderAnswer> {
    const intent = await this.markAndCancel(charge, intentId, decline.reason).catch(unknownOutcome);
    if (intent.status !== 'canceled') return answered(intent);
    return { status: 'failed', providerId: intentId, ...decline };
  }

  private async markAndCancel(
    charge: Charge,
    intentId: string,
    code: string,
  ): Promise<Stripe.Response<Stripe.PaymentIntent>> {
    const unlessRefused = <Result>(request: Promise<Result>): Promise<Result | undefined> =>
      request.catch((error: unknown) => (isRefusal(error) ? undefined : Promise.reject(error)));
    const marked = await unlessRefused(this.api.update(intentId, { metadata: declineMark(charge, code) }));
    // Another call has closed the intent since it was read, and its mark must stay.
    if (marked?.status === 'canceled') return marked;
    // An earlier confirmation may have got through, and made this one's token or method look used.
    if (marked && !isDeclined(marked) && !isUnconfirmed(marked)) {
      return this.api.update(intentId, { metadata: { [DECLINE_KEY]: '' }, ...expansionFor(charge) });
    }
    const canceled = await unlessRefused(this.api.cancel(intentId, { cancellation_reason: 'abandoned' }));
    return canceled ?? this.api.retrieve(intentId, expansionFor(charge));
  }
}

function answered(intent: Stripe.Response<Stripe.PaymentIntent>): ProviderAnswer {
  return { ...answerOfIntent(intent), requestId: intent.lastResponse.requestId };
}
