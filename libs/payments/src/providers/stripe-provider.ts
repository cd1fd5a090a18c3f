import { randomUUID } from 'node:crypto';
import type Stripe from 'stripe';
import type { Charge, ChargeCall, PaymentProvider, ProviderAnswer } from './provider.js';
import { stripeDecimals, toStripeAmount } from './stripe-amounts.js';

export const STRIPE = 'stripe';

/** The key in an intent's metadata that holds the payment's id. */
export const PAYMENT_ID_METADATA = 'paybelt_id';

export interface StripeOptions {
  secretKey: string;
  apiUrl?: URL;
  timeoutMs: number;
}

export type IntentState = Pick<Stripe.PaymentIntent, 'id' | 'status' | 'last_payment_error'>;

/**
 * Creates a PaymentIntent, stores its id, and only then confirms it. So each timeout that could have moved
 * money has an id to look up, and since an intent is paid at most once, so is the payment.
 */
export class StripeProvider implements PaymentProvider {
  readonly name = STRIPE;
  readonly keyLifetimeMs = 24 * 60 * 60 * 1000;
  readonly decimals = stripeDecimals;
  private client?: Promise<Stripe>;

  constructor(private readonly options: StripeOptions) {}

  async charge(charge: Charge, call: ChargeCall): Promise<ProviderAnswer> {
    const { paymentIntents } = await this.stripe();
    let intentId = charge.providerId;
    if (intentId === null) {
      const amount = toStripeAmount(charge.amount, charge.currency);
      if (amount === undefined) return { status: 'failed', reason: 'amount_not_expressible' };
      const intent: Stripe.PaymentIntentCreateParams = {
        amount,
        currency: charge.currency.toLowerCase(),
        ...payerOf(charge),
        automatic_payment_methods: { enabled: true, allow_redirects: 'never' },
        metadata: { [PAYMENT_ID_METADATA]: charge.id },
      };
      try {
        const created = await underKey(`${charge.id}:create`, (key) => paymentIntents.create(intent, key));
        intentId = await call.saveProviderId(created.id);
      } catch (error) {
        return refusal(error);
      }
    }
    return this.confirm({ ...charge, providerId: intentId }, call.signal);
  }

  async check({ providerId }: Charge): Promise<ProviderAnswer> {
    if (providerId === null) return { status: 'never_received' };
    const { paymentIntents } = await this.stripe();
    return answerOfIntent(await paymentIntents.retrieve(providerId));
  }

  private async confirm(
    charge: Charge & { providerId: string },
    signal: AbortSignal,
  ): Promise<ProviderAnswer> {
    const { paymentIntents } = await this.stripe();
    try {
      const intent = await underKey(`${charge.id}:confirm`, (key) => {
        signal.throwIfAborted();
        return paymentIntents.confirm(
          charge.providerId,
          payerOf(charge).customer ? { off_session: true } : {},
          key,
        );
      });
      return answerOfIntent(intent);
    } catch (error) {
      const refused = refusal(error);
      const { type, code } = error as Stripe.errors.StripeError;
      if (type === 'StripeCardError') return refused;
      // Confirming an intent that is already paid is refused too, so only the intent can tell.
      const answer = await this.check(charge);
      const isDefinite = answer.status === 'never_received' && code !== 'payment_intent_unexpected_state';
      return isDefinite ? refused : answer;
    }
  }

  /** Loaded at first use: the SDK is large, and the gateway needs only the name and the decimals. */
  private stripe(): Promise<Stripe> {
    return (this.client ??= import('stripe').then(({ default: Sdk }) => {
      const { secretKey, apiUrl, timeoutMs } = this.options;
      return new Sdk(secretKey, {
        timeout: timeoutMs,
        maxNetworkRetries: 0,
        telemetry: false,
        ...(apiUrl && addressOf(apiUrl)),
      });
    }));
  }
}

/** Stripe charges a saved payment method only together with its customer, so one is written `cus_…/pm_…`. */
function payerOf({ paymentMethod }: Charge): { customer?: string; payment_method: string } {
  const [, customer, method] = /^(cus_\w+)\/(.+)$/.exec(paymentMethod) ?? [];
  return customer ? { customer, payment_method: method } : { payment_method: paymentMethod };
}

export function answerOfIntent({ id, status, last_payment_error: error }: IntentState): ProviderAnswer {
  switch (status) {
    case 'succeeded':
      return { status: 'succeeded', providerId: id };
    case 'requires_confirmation':
      return { status: 'never_received', providerId: id };
    case 'requires_payment_method':
    case 'canceled':
      return { status: 'failed', providerId: id, reason: error?.decline_code ?? error?.code ?? status };
    default:
      return { status: 'processing', providerId: id, reason: status };
  }
}

/**
 * Stripe replays a 5xx for as long as it knows the key, so such a key is spent. A fresh one is safe for both
 * calls: a spare intent is never confirmed, and the stored one cannot be paid twice.
 */
async function underKey<T>(key: string, send: (options: Stripe.RequestOptions) => Promise<T>): Promise<T> {
  try {
    return await send({ idempotencyKey: key });
  } catch (error) {
    const { statusCode = 0, headers } = error as Stripe.errors.StripeError;
    if (statusCode < 500 || headers?.['idempotent-replayed'] !== 'true') throw error;
    return send({ idempotencyKey: `${key}:${randomUUID()}` });
  }
}

/** Only a decline or an invalid request is an answer. A 401, 409, 429 or 5xx says nothing of the payment. */
function refusal(error: unknown): ProviderAnswer {
  const { type, code, decline_code, param } = error as Stripe.errors.StripeError;
  if (type !== 'StripeCardError' && type !== 'StripeInvalidRequestError') throw error;
  const reason = decline_code || code || 'invalid_request';
  return { status: 'failed', reason: param ? `${reason} (${param})` : reason };
}

function addressOf(url: URL): { protocol: 'http' | 'https'; host: string; port: string } {
  const protocol = url.protocol === 'http:' ? 'http' : 'https';
  const host = url.hostname.replace(/^\[|\]$/g, '');
  return { protocol, host, port: url.port || (protocol === 'http' ? '80' : '443') };
}
