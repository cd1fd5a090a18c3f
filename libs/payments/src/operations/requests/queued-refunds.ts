import type { ListedState, QueueInspector } from '#platform';
import { OPERATION_REQUESTS_QUEUE } from '#topology';
import { messagesIn } from '../queued-messages.js';

/** In the order in which a message passes them, so that one that moves on meanwhile is still met. */
const STATES: ListedState[] = ['delayed', 'waiting', 'active', 'dead'];
const MOST_OF_A_STATE = 5000;

/** A listing shows only the start of a message, which holds these fields. */
const REFUND =
  /^\{"type":"refund","id":"(\w+)","payment":"(\w+)","client":"(\w+)"(?:,"ownPaymentsOnly":true)?(?:,"amount":"([\d.]+)")?/;

/** A refund that has been accepted, and that no processor has stored yet. */
export interface QueuedRefund {
  id: string;
  status: 'queued' | 'parked';
  /** Null for all that is left. */
  amount: string | null;
  client: string;
}

/** The payment's refunds among the first 5,000 requests of each state. */
export async function findQueuedRefunds(
  inspector: QueueInspector,
  paymentId: string,
): Promise<QueuedRefund[]> {
  const refunds = new Map<string, QueuedRefund>();
  for await (const { preview, state } of messagesIn(
    inspector,
    OPERATION_REQUESTS_QUEUE,
    STATES,
    MOST_OF_A_STATE,
  )) {
    const [, id, payment, client, amount = null] = REFUND.exec(preview) ?? [];
    if (payment === paymentId)
      refunds.set(id, { id, status: state === 'dead' ? 'parked' : 'queued', amount, client });
  }
  return [...refunds.values()];
}
