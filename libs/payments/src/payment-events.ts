import { Injectable } from '@nestjs/common';
import { In } from 'typeorm';
import { Database, QueueRecord, RedisQueueClient } from '#platform';
import { PAYMENT_EVENTS_EXCHANGE, type PaymentEvent, STORED_STATUSES } from '#topology';
import { eventId, toView } from './payment-view.js';
import { batched } from './storage/batched.js';
import type { Payment } from './storage/payment.entity.js';
import { TimelineRow } from './storage/timeline-row.entity.js';
import { firstStatus } from './transitions.js';

const LATER_TOPICS = STORED_STATUSES.filter((status) => status !== 'recorded' && status !== 'pending').map(
  (status) => `payment.${status}`,
);

/**
 * Publishes `payment.<status>` from what is stored. A listener calls it after the commit and before the
 * ack, even if it changed nothing: the delivery before may have crashed between the two.
 */
@Injectable()
export class PaymentEvents {
  private readonly transitions = batched(async (payments: readonly Payment[]) => {
    await this.publishAllTransitions(payments);
    return [...payments];
  });

  constructor(
    private readonly queue: RedisQueueClient,
    private readonly database: Database,
  ) {}

  async publishTransitions(payment: Payment): Promise<void> {
    if (payment.status !== firstStatus(payment.provider)) await this.transitions(payment);
  }

  private async publishAllTransitions(payments: readonly Payment[]): Promise<void> {
    const isBound = await this.queue.boundTopics(PAYMENT_EVENTS_EXCHANGE);
    if (!LATER_TOPICS.some(isBound)) return;
    const byRow = new Map(payments.map((payment) => [payment.payment_id, payment]));
    const timelines = await this.database.run((manager) =>
      manager.find(TimelineRow, {
        where: { payment_id: In([...byRow.keys()]) },
        order: { payment_id: 'ASC', revision: 'ASC' },
      }),
    );
    const events: PaymentEvent[] = [];
    const providerIds = new Map<string, string>();
    for (const { payment_id, revision, happened_at, entry } of timelines) {
      if (entry.type === 'provider_id') providerIds.set(payment_id, entry.provider_id);
      if (entry.type !== 'status') continue;
      const asItWas = {
        status: entry.status,
        status_reason: entry.reason ?? null,
        provider_id: providerIds.get(payment_id) ?? null,
      };
      events.push(toEvent({ ...byRow.get(payment_id)!, ...asItWas }, revision, happened_at));
    }
    await this.publish(events);
  }

  private async publish(events: PaymentEvent[]): Promise<void> {
    await this.queue.broadcastAll(
      PAYMENT_EVENTS_EXCHANGE,
      events.map((event) => ({ topic: event.type, data: new QueueRecord(event, { id: event.id }) })),
    );
  }
}

function toEvent(payment: Payment, revision: number, time: Date): PaymentEvent {
  return {
    id: eventId(payment.id, revision),
    type: `payment.${payment.status}`,
    timestamp: time.toISOString(),
    sequence: revision,
    data: toView(payment),
  };
}
