import type { ProviderRecord, WebhookNews } from '#payments';
import { moneyOf } from './amounts.js';
import { answerOfCapture, recordOfDispute, recordOfRefund } from './answers.js';
import type { PayPalApi } from './api.js';
import type { Authorization, Capture, Dispute, Refund, WebhookEvent } from './objects.js';
import { AUTHORIZATIONS, CAPTURES, DISPUTES, REFUNDS } from './paths.js';

/**
 * Turns PayPal's events into records. PayPal signs only a CRC-32 of the body, which is easy to match on purpose, so an
 * event is believed only as to what has news. The news itself is fetched.
 */
export async function recordsOfEvent(
  api: PayPalApi,
  body: string,
  signal: AbortSignal,
): Promise<WebhookNews[]> {
  const { event_type: type = '', resource = {} } = JSON.parse(body) as Partial<WebhookEvent>;
  const id = resource.dispute_id ?? resource.id;
  if (typeof id !== 'string' || !/^[\w-]+$/.test(id)) return [];

  if (type.startsWith('CUSTOMER.DISPUTE.')) {
    const dispute = await api.find<Dispute>(DISPUTES, id, signal);
    return dispute ? [recordOfDispute(dispute)] : [];
  }
  if (/^PAYMENT\.(REFUND\.|CAPTURE\.(REFUNDED|REVERSED))/.test(type)) {
    const refund = await api.find<Refund>(REFUNDS, id, signal);
    if (!refund) return [];
    const record = recordOfRefund(refund);
    const capture = await api.find<Capture>(CAPTURES, record.chargeProviderId ?? id, signal);
    return [
      { ...record, paymentId: capture?.custom_id, reversal: record.reversal || type.endsWith('.REVERSED') },
    ];
  }
  if (type === 'PAYMENT.CAPTURE.COMPLETED') {
    const capture = await api.find<Capture>(CAPTURES, id, signal);
    const record = capture && (await recordOfCapture(api, capture, signal));
    if (record) return [record];
  }
  const paymentId = resource.custom_id ?? resource.purchase_units?.[0]?.custom_id;
  return /^(CHECKOUT|PAYMENT)\./.test(type) && typeof paymentId === 'string'
    ? [{ kind: 'check', paymentId }]
    : [];
}

/** The amount of a charge that was authorized first is the authorization's, of which the capture may be a part. */
async function recordOfCapture(
  api: PayPalApi,
  capture: Capture,
  signal: AbortSignal,
): Promise<ProviderRecord | undefined> {
  const { status, amountCaptured, movedAt } = answerOfCapture(capture);
  if (status !== 'succeeded') return undefined;
  const authorizationId = capture.supplementary_data?.related_ids?.authorization_id;
  const authorization = authorizationId
    ? await api.find<Authorization>(AUTHORIZATIONS, authorizationId, signal)
    : undefined;
  return {
    kind: 'charge',
    providerId: capture.id,
    paymentId: capture.custom_id,
    ...moneyOf((authorization ?? capture).amount),
    createdAt: capture.create_time,
    status,
    amountCaptured,
    movedAt,
  };
}
