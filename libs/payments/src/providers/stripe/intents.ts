import type Stripe from 'stripe';
import type {
  Cancellation,
  Capture,
  Charge,
  ChargeCall,
  CheckCall,
  ProviderAnswer,
} from '../../model/provider.js';
import { toStripeAmount } from './amounts.js';
import {
  detailsOf,
  isRefusal,
  isReplayed,
  isStripeError,
  type StripeError,
  unknownOutcome,
} from './errors.js';
import {
  AFTER_DECLINE,
  answerOfIntent,
  declineOf,
  PAYMENT_ID_KEY,
  REFERENCE_KEY,
  stripeMetadata,
} from './objects.js';

type Decline = Pick<ProviderAnswer, 'reason' | 'message' | 'requestId'>;

const MOST_KEYS = 20;

/**
 * Creates a PaymentIntent, stores its id, and only then confirms it. So each timeout that could have moved
 * money has an id to look up, and since an intent is paid at most once, so is the payment.
 */
export class StripeIntents {
  constructor(private readonly api: Stripe['paymentIntents']) {}

  async charge(charge: Charge, call: ChargeCall): Promise<ProviderAnswer> {
    if (charge.providerId !== null) return this.confirm(charge, charge.providerId, call.signal);
    const amount = toStripeAmount(charge.amount, charge.currency);
    if (amount === undefined) return { status: 'failed', reason: 'amount_not_expressible' };
    let intent: Stripe.PaymentIntent;
    try {
      intent = await this.create(charge, amount);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      const isOtherAccount = error.code === 'resource_missing' && !(await this.isSameAccount(call));
      return { status: isOtherAccount ? 'unavailable' : 'failed', ...detailsOf(error) };
    }
    return this.confirm(charge, await call.saveProviderId(intent.id), call.signal);
  }

  async check({ id, providerId }: Charge, { mayBeRestored }: CheckCall): Promise<ProviderAnswer> {
    if (providerId !== null) return this.lookUp(providerId);
    const intent = mayBeRestored ? await this.findConfirmed(id) : undefined;
    return intent ? this.lookUp(intent.id) : { status: 'never_received' };
  }

  async capture({ id, amount, currency, charge }: Capture): Promise<ProviderAnswer> {
    const params = { amount_to_capture: toStripeAmount(amount, currency) };
    try {
      return answered(await underKey(id, (key) => this.api.capture(charge.providerId!, params, key)));
    } catch (error) {
      return this.afterRefusal(charge.providerId!, error);
    }
  }

  async cancel({ charge }: Cancellation): Promise<ProviderAnswer> {
    const intentId = charge.providerId ?? (await this.findConfirmed(charge.id))?.id;
    if (intentId === undefined) return { status: 'never_received' };
    try {
      return answered(await this.api.cancel(intentId, { cancellation_reason: 'requested_by_customer' }));
    } catch (error) {
      return this.afterRefusal(intentId, error);
    }
  }

  private create(charge: Charge, amount: number): Promise<Stripe.PaymentIntent> {
    const params: Stripe.PaymentIntentCreateParams = {
      amount,
      currency: charge.currency.toLowerCase(),
      ...payerOf(charge),
      ...(charge.capture === 'manual' && { capture_method: 'manual' }),
      automatic_payment_methods: { enabled: true, allow_redirects: charge.returnUrl ? 'always' : 'never' },
      description: charge.reference,
      metadata: stripeMetadata(
        { [PAYMENT_ID_KEY]: charge.id, [REFERENCE_KEY]: charge.reference },
        charge.metadata,
      ),
    };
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

  private async confirm(charge: Charge, intentId: string, signal: AbortSignal): Promise<ProviderAnswer> {
    const params: Stripe.PaymentIntentConfirmParams = charge.returnUrl
      ? { return_url: charge.returnUrl }
      : { ...(payerOf(charge).customer && { off_session: true }) };
    let intent: Stripe.Response<Stripe.PaymentIntent>;
    try {
      intent = await underKey(`${charge.id}:confirm`, (key) => {
        signal.throwIfAborted();
        return this.api.confirm(intentId, params, key);
      });
    } catch (error) {
      if (!isRefusal(error)) throw error;
      // Confirming an intent that is already paid is refused too, so only the intent can tell.
      const isDefinite = !['payment_intent_unexpected_state', 'resource_missing'].includes(error.code ?? '');
      return isDefinite ? this.close(intentId, detailsOf(error)) : this.afterRefusal(intentId, error);
    }
    return isDeclined(intent) ? this.close(intentId, declineOf(intent)) : answered(intent);
  }

  private async lookUp(intentId: string): Promise<ProviderAnswer> {
    try {
      const intent = await this.api.retrieve(intentId);
      return isDeclined(intent) ? await this.close(intentId, declineOf(intent)) : answered(intent);
    } catch (error) {
      // Stripe never forgets an intent, so the key must be another account's.
      if (isRefusal(error)) return { status: 'unavailable', ...detailsOf(error) };
      throw error;
    }
  }

  private async afterRefusal(intentId: string, error: unknown): Promise<ProviderAnswer> {
    if (!isRefusal(error)) throw error;
    const answer = await this.lookUp(intentId);
    const explainsItself = ['succeeded', 'failed', 'canceled'].includes(answer.status);
    return explainsItself ? answer : { ...answer, ...detailsOf(error) };
  }

  /** A declined intent can still be paid with another card, so the charge has failed only once it is canceled. */
  private async close(intentId: string, decline: Decline): Promise<ProviderAnswer> {
    const intent = await this.api
      .cancel(intentId, { cancellation_reason: AFTER_DECLINE })
      .catch((error: unknown) => (isRefusal(error) ? this.api.retrieve(intentId) : Promise.reject(error)))
      .catch(unknownOutcome);
    if (intent.status !== 'canceled') return answered(intent);
    return { status: 'failed', providerId: intentId, ...decline };
  }

  /** The search can lag by an hour. An intent that is younger is found through its idempotency key instead. */
  private async findConfirmed(paymentId: string): Promise<Stripe.PaymentIntent | undefined> {
    const query = `metadata['${PAYMENT_ID_KEY}']:'${paymentId}'`;
    const { data } = await this.api.search({ query, limit: 100 });
    const confirmed = data.filter(({ status }) => status !== 'requires_confirmation');
    return confirmed.find(({ status }) => status !== 'canceled') ?? confirmed[0];
  }

  /** To the key of another account, every payment method looks mistyped. So do the intents that were paid before. */
  private async isSameAccount(call: ChargeCall): Promise<boolean> {
    const paidBefore = (await call.recentProviderId?.()) ?? null;
    return paidBefore === null || (await this.lookUp(paidBefore)).status !== 'unavailable';
  }
}

/** Stripe charges a saved payment method only together with its customer, so one is written `cus_…/pm_…`. */
function payerOf({ paymentMethod }: Charge): { customer?: string; payment_method: string } {
  const [, customer, method] = /^(cus_\w+)\/(.+)$/.exec(paymentMethod) ?? [];
  return customer ? { customer, payment_method: method } : { payment_method: paymentMethod };
}

function isDeclined({ status }: Stripe.PaymentIntent): boolean {
  return status === 'requires_payment_method';
}

function answered(intent: Stripe.Response<Stripe.PaymentIntent>): ProviderAnswer {
  return { ...answerOfIntent(intent), requestId: intent.lastResponse.requestId };
}

function isKeyTaken(error: unknown): boolean {
  return (error as StripeError).type === 'StripeIdempotencyError';
}

/**
 * Stripe replays an error for as long as it knows the key, so such a key is spent and the next in a fixed series
 * is tried. That is safe only for intents: a spare one is never confirmed, and none is paid or captured twice.
 */
async function underKey<Result>(
  firstKey: string,
  send: (options: Stripe.RequestOptions) => Promise<Result>,
): Promise<Result> {
  for (let number = 1; ; number++) {
    try {
      return await send({ idempotencyKey: number === 1 ? firstKey : `${firstKey}:${number}` });
    } catch (error) {
      const isSpent =
        isStripeError(error) && (isKeyTaken(error) || (isReplayed(error) && error.statusCode !== 402));
      if (!isSpent || number === MOST_KEYS) throw error;
    }
  }
}
