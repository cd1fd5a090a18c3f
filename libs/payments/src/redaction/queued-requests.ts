import type { QueueInspector } from '#platform';
import {
  AUDIT_QUEUE,
  OPERATION_REQUESTS_QUEUE,
  PAYMENT_RESOLUTIONS_QUEUE,
  type PaymentMessage,
  PAYMENTS_QUEUE,
} from '#topology';
import { decodePayment, encodePayment } from '../model/payment-codec.js';
import { personalFieldsOf } from '../model/payment-fields.js';
import { splitId } from '../model/payment-id.js';
import { ERASED, withoutText } from './audit-record.js';
import { messagesIn } from '../operations/queued-messages.js';

const REQUEST_QUEUES = [OPERATION_REQUESTS_QUEUE, PAYMENT_RESOLUTIONS_QUEUE, AUDIT_QUEUE];

/**
 * Erases the text of the dead letters that ask for something under one of these ids. False if such a request is
 * still on its way to MySQL, where it has to be erased afterwards.
 */
export async function eraseQueuedRequests(inspector: QueueInspector, ids: string[]): Promise<boolean> {
  let isClean = true;
  for (const queue of REQUEST_QUEUES) {
    for await (const message of messagesIn(inspector, queue, ['delayed', 'waiting', 'active', 'dead'])) {
      const preview = message.preview.toLowerCase();
      if (!ids.some((id) => preview.includes(id))) continue;
      if (message.state !== 'dead') isClean = false;
      else await rewrite(inspector, queue, message.id, requestWithoutText);
    }
  }
  return isClean;
}

/** The dead letter stays, so that a replay still stores the payment. */
export async function eraseParkedPayment(inspector: QueueInspector, id: string): Promise<void> {
  await rewrite(inspector, PAYMENTS_QUEUE, splitId(id).keyHash, (message: PaymentMessage) => {
    const payment = Array.isArray(message) ? decodePayment(message) : undefined;
    // A payment with notes may have been accepted before, and only its whole content tells.
    if (!payment || payment.notes) return undefined;
    const personal = personalFieldsOf(payment, { mayBeCharged: payment.provider !== undefined });
    return encodePayment({ ...payment, ...Object.fromEntries(personal.map((name) => [name, undefined])) });
  });
}

function requestWithoutText(request: { reason?: string; body?: string | null }): object {
  const { reason, body } = request;
  return { ...request, metadata: undefined, reason: reason && ERASED, body: body && withoutText(body) };
}

async function rewrite<Data>(
  inspector: QueueInspector,
  queue: string,
  id: string,
  erase: (data: Data) => object | undefined,
): Promise<void> {
  const payload = await inspector.deadPayload(queue, id);
  let data: Data;
  try {
    data = JSON.parse(payload ?? '') as Data;
  } catch {
    // The letter is gone, or is junk that another client pushed.
    return;
  }
  const erased = data && erase(data);
  if (erased) await inspector.replaceDeadPayload(queue, id, erased);
}
