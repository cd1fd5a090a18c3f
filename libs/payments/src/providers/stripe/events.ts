import type Stripe from 'stripe';
import type { ProviderRecord } from '../../model/provider.js';
import { recordOfDispute, recordOfIntent, recordOfRefund } from './objects.js';

const SUBJECTS = ['payment_intent.*', 'refund.*', 'charge.refunded', 'charge.refund.*', 'charge.dispute.*'];

/** Snapshot events, and the thin ones, whose types start with `v1.`. They may come from a source of any name. */
export const EVENT_TOPICS = SUBJECTS.flatMap((subject) => [`*.${subject}`, `*.v1.${subject}`]);

type Subject = Stripe.PaymentIntent | Stripe.Refund | Stripe.Dispute | Stripe.Charge;

/** A snapshot event holds its object, and a thin event only names it. */
interface StripeEvent {
  type: string;
  livemode?: boolean;
  account?: string;
  context?: string;
  created?: number | string;
  data?: { object?: Subject };
  related_object?: { id: string };
}

export async function recordsOfEvent(
  stripe: Stripe,
  body: string,
  isLive: boolean,
): Promise<ProviderRecord[]> {
  const event = JSON.parse(body) as StripeEvent;
  if (event.type.endsWith('payment_intent.created')) return [];
  const ignored = reasonToIgnore(event, isLive);
  const snapshot = event.data?.object;
  const id = snapshot?.id ?? event.related_object?.id;
  if (typeof id !== 'string') return [];

  if (event.type.endsWith('charge.refunded')) {
    if (ignored) return [];
    // A charge does not carry its refunds.
    const refunds = await stripe.refunds
      .list({ charge: id, limit: 100 })
      .autoPagingToArray({ limit: 10_000 });
    return refunds.map(recordOfRefund);
  }
  // The secret key cannot fetch an object of another account or mode.
  if (!snapshot && ignored) return [];
  return [{ ...(await recordOf(stripe, event, id)), ignored }];
}

async function recordOf(
  stripe: Stripe,
  { type, data, created }: StripeEvent,
  id: string,
): Promise<ProviderRecord> {
  const snapshot = data?.object;
  if (type.includes('charge.dispute.')) {
    if (snapshot) return recordOfDispute(snapshot as Stripe.Dispute, Number(created ?? 0) * 1000);
    const fetchedAt = Date.now();
    return recordOfDispute(await stripe.disputes.retrieve(id), fetchedAt);
  }
  if (type.includes('refund.')) {
    return recordOfRefund((snapshot as Stripe.Refund) ?? (await stripe.refunds.retrieve(id)));
  }
  if (!snapshot) return recordOfIntent(await stripe.paymentIntents.retrieve(id));
  const intent = snapshot as Stripe.PaymentIntent;
  return recordOfIntent(type === 'payment_intent.succeeded' ? { ...intent, status: 'succeeded' } : intent);
}

function reasonToIgnore({ account, context, livemode }: StripeEvent, isLive: boolean): string | undefined {
  if (account || context) return 'it comes from a connected account';
  return (livemode === true) === isLive ? undefined : 'its live or test mode is not that of the secret key';
}
