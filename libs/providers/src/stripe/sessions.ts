import type Stripe from 'stripe';
import type { Charge, CheckCall, ProviderAnswer } from '#payments';
import { toStripeAmount } from './amounts.js';
import { detailsOf, isRefusal } from './errors.js';
import { underKey } from './idempotency.js';
import type { StripeIntents } from './intents.js';
import { answerOfIntent, declineOf, expanded, isDeclined } from './objects.js';
import { sessionParams } from './parameters.js';

type Session = Stripe.Checkout.Session;

const WITH_INTENT = { expand: ['payment_intent.latest_charge'] };

/**
 * A checkout is a Checkout Session. Its URL and secret reach the payer only through the commit that also stores its id,
 * so a session whose answer was lost is never paid. It has no intent until the payer submits the form.
 */
export class StripeSessions {
  private readonly api: Stripe['checkout']['sessions'];

  constructor(
    stripe: Stripe,
    private readonly intents: StripeIntents,
  ) {
    this.api = stripe.checkout.sessions;
  }

  async charge(charge: Charge): Promise<ProviderAnswer> {
    if (charge.data?.session) return this.lookUp(charge.data.session);
    const amount = toStripeAmount(charge.amount, charge.currency);
    if (amount === undefined) return { status: 'failed', reason: 'amount_not_expressible' };
    let session: Stripe.Response<Session>;
    try {
      session = await underKey(`${charge.id}:session`, (key) =>
        this.api.create(sessionParams(charge, amount), key),
      );
    } catch (error) {
      if (!isRefusal(error)) throw error;
      return { status: 'failed', ...detailsOf(error) };
    }
    // A replay shows the session as it was at first, and a restored database may not know that it was paid since.
    const isReplay = session.lastResponse.headers['idempotent-replayed'] === 'true';
    return isReplay ? this.lookUp(session.id) : answered(session);
  }

  async check(charge: Charge, { mayBeRestored }: CheckCall): Promise<ProviderAnswer> {
    const sessionId = await this.sessionIdOf(charge, mayBeRestored);
    return sessionId === undefined ? { status: 'never_received' } : this.lookUp(sessionId);
  }

  async cancel(charge: Charge): Promise<ProviderAnswer> {
    const sessionId = await this.sessionIdOf(charge, true);
    if (sessionId === undefined) return { status: 'never_received' };
    try {
      return answered(await this.api.expire(sessionId));
    } catch (error) {
      if (!isRefusal(error)) throw error;
    }
    const answer = await this.lookUp(sessionId);
    const mayCancelIntent = answer.providerId && ['authorized', 'processing'].includes(answer.status);
    return mayCancelIntent ? this.intents.cancel({ ...charge, providerId: answer.providerId! }) : answer;
  }

  private async sessionIdOf(
    { id, data, providerId }: Charge,
    maySearch: boolean,
  ): Promise<string | undefined> {
    if (data?.session) return data.session;
    const payment_intent = providerId ?? (maySearch ? (await this.intents.findConfirmed(id))?.id : undefined);
    return payment_intent && (await this.api.list({ payment_intent })).data[0]?.id;
  }

  private async lookUp(sessionId: string): Promise<ProviderAnswer> {
    try {
      return answered(await this.api.retrieve(sessionId, WITH_INTENT));
    } catch (error) {
      // Stripe never forgets a session, so the key must be another account's.
      if (isRefusal(error)) return { status: 'unavailable', ...detailsOf(error) };
      throw error;
    }
  }
}

function answered(session: Stripe.Response<Session>): ProviderAnswer {
  return {
    ...answerOfSession(session),
    data: { session: session.id },
    requestId: session.lastResponse.requestId,
  };
}

function answerOfSession({ status, url, client_secret, payment_intent }: Session): ProviderAnswer {
  if (status === 'expired') return { status: 'canceled', reason: 'expired' };
  const intent = expanded(payment_intent);
  const answer = intent && answerOfIntent(intent);
  // An intent succeeds a moment before its session is complete.
  if (answer?.status === 'succeeded' || answer?.status === 'authorized') return answer;
  if (status === 'open') {
    return {
      status: 'requires_action',
      nextAction: { redirectUrl: url ?? undefined, clientSecret: client_secret ?? undefined },
    };
  }
  // A complete session takes no second try, so a debit that bounces has failed for good.
  if (intent && isDeclined(intent)) return { status: 'failed', providerId: intent.id, ...declineOf(intent) };
  return answer?.status === 'canceled' ? answer : { status: 'processing', providerId: intent?.id };
}
