import type { EntityManager } from 'typeorm';
import { Operation } from './operation.entity.js';
import type { Payment } from './payment.entity.js';
import { TimelineRow } from './timeline-row.entity.js';
import type { WebhookEntry } from './timeline.js';

export interface PaymentIds {
  /** Paybelt's ids of the payment and of its operations, such as refunds. */
  own: string[];
  /** The provider's ids of these, and of a dispute. */
  atProvider: string[];
  /** The provider's webhooks that are on the payment's timeline. */
  webhooks: WebhookEntry[];
}

/** Everything by which a copy can be tied to the payment. */
export async function idsOfPayment(manager: EntityManager, payment: Payment): Promise<PaymentIds> {
  const { payment_id, dispute } = payment;
  const all = [payment, ...(await manager.findBy(Operation, { payment_id }))];
  const timeline = (await manager.findBy(TimelineRow, { payment_id })).map(({ entry }) => entry);
  const earlier = timeline.filter((entry) => entry.type === 'provider_id');
  const atProvider = [...all, ...earlier, dispute].flatMap((each) => each?.provider_id ?? []);
  return {
    own: [...new Set(all.map(({ id }) => id))],
    atProvider: [...new Set(atProvider)],
    webhooks: timeline.filter((entry) => entry.type === 'webhook'),
  };
}
