import { Injectable } from '@nestjs/common';
import { type EntityManager, In, IsNull, Not } from 'typeorm';
import { Payment, PaymentHooks, withoutPayer } from '#payments';
import { Database } from '#platform';
import { eventIdsOf } from '../outbound/event-body.js';
import { Attempt, Delivery } from '../storage/entities.js';

/** Removes a redacted payer from the webhooks that were sent. */
@Injectable()
export class DeliveryEraser {
  constructor(
    private readonly database: Database,
    hooks: PaymentHooks,
  ) {
    hooks.register({ redact: eraseDeliveries });
  }

  /** Runs INSERTs of deliveries with bodies of their own, so that no run sees a payer who has been redacted. */
  async insertWithoutRedacted(inserts: string[], paymentIds: string[]): Promise<void> {
    await this.database.transaction(async (manager) => {
      // The lock makes this wait for a redaction under way, and a later one wait for the new rows.
      const payments = await manager.find(Payment, {
        where: { id: In(paymentIds) },
        lock: { mode: 'pessimistic_write' },
      });
      for (const insert of inserts) await manager.query(insert);
      for (const payment of payments) if (payment.redacted_at) await eraseDeliveries(manager, payment);
    });
  }
}

async function eraseDeliveries(manager: EntityManager, payment: Payment): Promise<void> {
  const deliveries = await manager.findBy(Delivery, { event_id: eventIdsOf(payment.id) });
  if (deliveries.length === 0) return;
  // A receiver's refusal often quotes what it was sent.
  const attempts = { delivery: In(deliveries.map(({ seq }) => seq)), response: Not(IsNull()) };
  await manager.update(Attempt, attempts, { response: null });

  // Only the first release stored the events' bodies.
  for (const { seq, body } of deliveries.filter((delivery) => delivery.body)) {
    const event = JSON.parse(body) as { data: object };
    event.data = withoutPayer(event.data);
    await manager.update(Delivery, { seq }, { body: JSON.stringify(event) });
  }
}
