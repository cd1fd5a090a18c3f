import { Injectable } from '@nestjs/common';
import type Stripe from 'stripe';
import { Database, Settings } from '#platform';
import type { StoredWebhook } from '#topology';
import { parseId } from '../payment-id.js';
import { toStripeAmount } from '../providers/stripe-amounts.js';
import { answerOfIntent, PAYMENT_ID_METADATA, STRIPE } from '../providers/stripe-provider.js';
import { Ledger } from '../storage/ledger.js';
import { Payment } from '../storage/payment.entity.js';
import { moveIfAllowed, providerIdIfFirst, type TimelineEntry, type WebhookEntry } from '../timeline.js';
import { Resolver } from './resolver.js';

const OUTCOMES = new Map<string | null, 'succeeded' | 'failed'>([
  ['payment_intent.succeeded', 'succeeded'],
  ['payment_intent.payment_failed', 'failed'],
  ['payment_intent.canceled', 'failed'],
]);

const WAIT_FOR_ROW = { firstMs: 250, longestMs: 60_000, times: 1500 };

type IntentEvent = Stripe.PaymentIntentSucceededEvent;

/** Settles payments from Stripe's webhooks. */
@Injectable()
export class StripeEvents {
  private readonly isLive: boolean;

  constructor(
    private readonly database: Database,
    private readonly ledger: Ledger,
    private readonly resolver: Resolver,
    settings: Settings,
  ) {
    this.isLive = /^[a-z]+_live_/.test(settings.text('STRIPE_SECRET_KEY') ?? '');
  }

  /** Resolves to a delay if the event names a payment that is not stored yet: it waits for about a day. */
  async settle(webhook: StoredWebhook, waitsSoFar: number): Promise<number | undefined> {
    const outcome = OUTCOMES.get(webhook.event_type);
    if (webhook.scheme !== STRIPE || !outcome || webhook.body === null) return undefined;
    const event = JSON.parse(webhook.body) as IntentEvent;
    const intent = event.data?.object;
    if (typeof intent?.id !== 'string') return undefined;

    const id = parseId(String(intent.metadata?.[PAYMENT_ID_METADATA]));
    const payment = id ? await this.ledger.read(id) : await this.findByIntent(intent.id);
    if (payment?.provider === STRIPE) {
      await this.resolver.resolve(payment, (current) => this.entries(current, webhook, event, outcome));
    } else if (id && !payment && waitsSoFar < WAIT_FOR_ROW.times) {
      return Math.min(WAIT_FOR_ROW.firstMs * 2 ** waitsSoFar, WAIT_FOR_ROW.longestMs);
    }
    return undefined;
  }

  private findByIntent(intentId: string): Promise<Payment | null> {
    return this.database.run((manager) =>
      manager.findOneBy(Payment, { provider: STRIPE, provider_id: intentId }),
    );
  }

  private entries(
    payment: Payment,
    { source, delivery_id, event_type }: StoredWebhook,
    event: IntentEvent,
    status: 'succeeded' | 'failed',
  ): TimelineEntry[] {
    const ignored = this.disagreement(payment, event, status);
    const entry: WebhookEntry = { type: 'webhook', source, delivery_id, event_type, ignored };
    if (ignored) return [entry];
    const intent = event.data.object;
    const reason = status === 'failed' ? answerOfIntent(intent).reason?.slice(0, 200) : undefined;
    return [
      entry,
      ...providerIdIfFirst(payment.provider_id, intent.id),
      ...moveIfAllowed(payment.status, { status, by: 'webhook', reason }),
    ];
  }

  private disagreement(
    payment: Payment,
    event: IntentEvent,
    status: 'succeeded' | 'failed',
  ): string | undefined {
    const { id, amount, amount_received: received = amount, currency } = event.data.object;
    if (event.account) return 'it comes from a connected account';
    if ((event.livemode === true) !== this.isLive)
      return 'its live or test mode is not that of the secret key';
    if (id !== (payment.provider_id ?? id)) return 'it is about another PaymentIntent';
    if (String(currency).toUpperCase() !== payment.currency) return 'the currency differs';
    const due = toStripeAmount(payment.amount!, payment.currency);
    return amount === due && (status === 'failed' || received === due) ? undefined : 'the amount differs';
  }
}
