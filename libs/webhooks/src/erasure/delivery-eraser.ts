import { Injectable } from '@nestjs/common';
import { type EntityManager, In, IsNull, Not } from 'typeorm';
import { type Payment, PaymentHooks, withoutPayer } from '#payments';
import { eventIdsOf } from '../outbound/event-body.js';
import { Attempt, Delivery } from '../storage/entities.js';

/** Removes a redacted payer from the webhooks that were sent. */
@Injectable()
export class DeliveryEraser {
  constructor(hooks: PaymentHooks) {
    hooks.register({ redact: eraseDeliveries });
  }
}

/** A receiver's refusal often quotes what it was sent. */
export async function eraseAnswers(manager: EntityManager, deliveries: Delivery[]): Promise<void> {
  if (deliveries.length === 0) return;
  const attempts = { delivery: In(deliveries.map(({ seq }) => seq)), response: Not(IsNull()) };
  await manager.update(Attempt, attempts, { response: null });
}

async function eraseDeliveries(manager: EntityManager, payment: Payment): Promise<void> {
  const deliveries = await manager.findBy(Delivery, { event_id: eventIdsOf(payment.id) });
  await eraseAnswers(manager, deliveries);

  // Only the first release stored the events' bodies.
  for (const { seq, body } of deliveries.filter((delivery) => delivery.body)) {
    const event = JSON.parse(body) as { data: object };
    event.data = withoutPayer(event.data);
    await manager.update(Delivery, { seq }, { body: JSON.stringify(event) });
  }
}
