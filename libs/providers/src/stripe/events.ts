import type Stripe from 'stripe';
import type { ProviderRecord, WebhookNews } from '#payments';
import { isMissing } from './errors.js';
import { recordOfDispute, recordOfIntent, recordOfRefund, timeOf } from './objects.js';
import { expansionFor } from './parameters.js';
import type { StripeRefunds } from './refunds.js';

const SUBJECTS = [
  'payment_intent.*',
  'checkout.session.*',
  'refund.*',
  'charge.refunded',
  'charge.refund.*',
  'charge.dispute.*',
];

/** The topics of a source's snapshot events, and of its thin ones, whose types start with `v1.`. */
export function eventTopics(source: string): string[] {
  return SUBJECTS.flatMap((subject) => [`${source}.${subject}`, `${source}.v1.${subject}`]);
}

type Subject =
  Stripe.PaymentIntent | Stripe.Checkout.Session | Stripe.Refund | Stripe.Dispute | Stripe.Charge;

/** A snapshot event holds its object, and a thin event only names it. */
interface StripeEvent {
  type: string;
  livemode?: boolean;
  /** A connected account. */
  account?: string;
  /** The account within an Organization or a platform. */
  context?: string;
  created?: number | string;
  data?: { object?: Subject };
  related_object?: { id: string };
}

/** Turns Stripe's events into records. */
export class StripeEvents {
  constructor(
    private readonly stripe: Stripe,
    private readonly refunds: StripeRefunds,
    private readonly livemode: boolean,
  ) {}

  async read(body: string): Promise<WebhookNews[]> {
    const event = JSON.parse(body) as StripeEvent;
    const { type } = event;
    const snapshot = event.data?.object;
    const id = snapshot?.id ?? event.related_object?.id;
    if (type.endsWith('payment_intent.created') || typeof id !== 'string') return [];
    const ignored = await this.reasonToIgnore(event, id);
    if (ignored) {
      const record = snapshot && recordOfSnapshot(event, snapshot);
      return record ? [{ ...record, ignored }] : [];
    }

    // A charge does not carry its refunds.
    if (type.endsWith('charge.refunded')) return this.refunds.list({ charge: id });
    const fetchedAt = Date.now();
    const subject = snapshot ?? (await this.fetch(type, id));
    if (type.includes('refund.')) return this.refunds.recordsOf(subject as Stripe.Refund);
    if (type.includes('checkout.session.')) {
      const paymentId = (subject as Stripe.Checkout.Session).client_reference_id;
      return paymentId ? [{ kind: 'check', paymentId }] : [];
    }
    if ((subject as Stripe.PaymentIntent).setup_future_usage) {
      const params = expansionFor({ savePaymentMethod: true });
      return [recordOfIntent(await this.stripe.paymentIntents.retrieve(id, params))];
    }
    if (snapshot) return [recordOfSnapshot(event, snapshot) ?? []].flat();
    return [
      subject.object === 'dispute'
        ? recordOfDispute(subject, fetchedAt)
        : recordOfIntent(subject as Stripe.PaymentIntent),
    ];
  }

  private async reasonToIgnore(
    { type, account, context, livemode }: StripeEvent,
    id: string,
  ): Promise<string | undefined> {
    if (account) return 'it comes from a connected account';
    if ((livemode === true) !== this.livemode) return 'its live or test mode is not that of the secret key';
    if (!context) return undefined;
    // An Organization sends the events of all its accounts to one endpoint, and a key sees only its own objects.
    try {
      await this.fetch(type, id);
      return undefined;
    } catch (error) {
      if (isMissing(error)) return 'it comes from another account';
      throw error;
    }
  }

  private fetch(type: string, id: string): Promise<Subject> {
    const { charges, checkout, disputes, paymentIntents, refunds } = this.stripe;
    if (type.includes('charge.dispute.')) return disputes.retrieve(id);
    if (type.includes('checkout.session.')) return checkout.sessions.retrieve(id);
    if (type.includes('refund.')) return refunds.retrieve(id);
    return type.endsWith('charge.refunded') ? charges.retrieve(id) : paymentIntents.retrieve(id);
  }
}

function recordOfSnapshot({ type, created }: StripeEvent, snapshot: Subject): ProviderRecord | undefined {
  const seconds = Number(created ?? 0);
  if (type.includes('charge.dispute.')) return recordOfDispute(snapshot as Stripe.Dispute, seconds * 1000);
  if (type.includes('refund.')) return recordOfRefund(snapshot as Stripe.Refund);
  if (!type.startsWith('payment_intent.')) return undefined;
  const intent = snapshot as Stripe.PaymentIntent;
  if (type !== 'payment_intent.succeeded') return recordOfIntent(intent);
  return { ...recordOfIntent({ ...intent, status: 'succeeded' }), movedAt: timeOf(seconds) };
}
