import { Injectable } from '@nestjs/common';
import { Database, DependencyDownError, RedisQueueClient } from '#platform';
import { PAYMENTS_QUEUE, type PaymentView } from '#topology';
import { joinId, splitId } from '../payment-id.js';
import { eventId, toView } from '../payment-view.js';
import { Payment } from '../storage/payment.entity.js';
import { TimelineRow } from '../storage/timeline-row.entity.js';
import type { TimelineEntry } from '../timeline.js';
import { firstStatus } from '../transitions.js';

/** A payment that has no row yet. */
export interface WaitingPayment {
  id: string;
  status: 'queued' | 'parked';
}

export type FoundPayment = PaymentView | WaitingPayment;

export type TimelineItem = TimelineEntry & { at: string | null; event_id?: string };

/** Finds single payments, wherever they are on their way. */
@Injectable()
export class PaymentFinder {
  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
  ) {}

  /** Undefined only if it is certain that there is none; when a server is down and it cannot tell, it throws. */
  async find(id: string): Promise<FoundPayment | undefined> {
    const inRedis = this.waitingUnder(splitId(id).keyHash);
    inRedis.catch(() => undefined);
    let outage: unknown;
    try {
      const payment = await this.stored(id);
      if (payment) return toView(payment);
    } catch (error) {
      if (!(error instanceof DependencyDownError)) throw error;
      outage = error;
    }
    const waiting = await inRedis;
    if (waiting?.id === id) return waiting;
    if (outage) throw outage;
    // It may have moved from Redis to MySQL between the two looks.
    const payment = await this.stored(id);
    return payment && toView(payment);
  }

  async timeline(payment: PaymentView): Promise<TimelineItem[]> {
    const rows = await this.database.run((manager) =>
      manager.find(TimelineRow, {
        where: { payment_id: String(payment.payment_id) },
        order: { revision: 'ASC' },
      }),
    );
    const intake: TimelineEntry = {
      type: 'status',
      from: null,
      status: firstStatus(payment.provider),
      by: 'intake',
    };
    return [
      { at: payment.payment_date, ...intake, event_id: eventId(payment.id, 0) },
      ...rows.map(({ happened_at, entry, revision }) => ({
        at: happened_at.toISOString(),
        ...entry,
        ...(entry.type === 'status' && { event_id: eventId(payment.id, revision) }),
      })),
    ];
  }

  private async stored(id: string): Promise<Payment | undefined> {
    const [payment] = await this.database.run((manager) => manager.findBy(Payment, { id }));
    return payment;
  }

  async waitingUnder(keyHash: string): Promise<WaitingPayment | undefined> {
    const marker = await this.queue.lookup(PAYMENTS_QUEUE, keyHash);
    if (!marker || marker.state === 'done') return undefined;
    const id = joinId({ keyHash, fingerprint: marker.fingerprint });
    return { id, status: marker.state === 'dead' ? 'parked' : 'queued' };
  }
}
