import { Injectable } from '@nestjs/common';
import {
  type ApiClient,
  Batcher,
  Database,
  DependencyDownError,
  NotFoundError,
  RedisQueueClient,
} from '#platform';
import { PAYMENTS_QUEUE } from '#topology';
import { joinId, mayBelongTo, parseId, splitId } from '../model/payment-id.js';
import { eventId, type PaymentView, toView, toViewWithSecret } from '../model/payment-view.js';
import { acceptedAt, type Payment } from '../model/payment.entity.js';
import { selectPaymentsById } from '../model/select-payments.js';
import { TimelineRow } from '../model/timeline-row.entity.js';
import type { TimelineEntry } from '../model/timeline.js';
import { firstStatus } from '../model/transitions.js';

/** A payment that has no row yet. */
export interface WaitingPayment {
  id: string;
  status: 'queued' | 'parked';
}

export type FoundPayment = PaymentView | WaitingPayment;

export type TimelineItem = TimelineEntry & { at: string | null; event_id?: string };

/** Finds single payments, wherever they are on their way. With a client, it shows only what that client may see. */
@Injectable()
export class PaymentFinder {
  private readonly rows = new Batcher<string, Payment | undefined>(
    async (ids, { followsFailure }) => {
      // Each batch in line would otherwise wait out a time limit of its own.
      const timeout = followsFailure ? 250 : undefined;
      const payments = await this.database.run((manager) => selectPaymentsById(manager, ids), { timeout });
      const byId = new Map(payments.map((payment) => [payment.id, payment]));
      return ids.map((id) => byId.get(id));
    },
    { maxItems: 500 },
  );

  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
  ) {}

  /** For an id as a client typed it. Another client's payment is not found, like one that does not exist. */
  async get(text: string, client?: ApiClient): Promise<FoundPayment> {
    const id = parseId(text);
    const payment = id && (await this.find(id, client));
    if (!payment) throw new NotFoundError('No payment has this id');
    return payment;
  }

  /** Undefined only if it is certain that there is none; when a server is down and it cannot tell, it throws. */
  async find(id: string, client?: ApiClient): Promise<FoundPayment | undefined> {
    if (client?.ownPaymentsOnly && !mayBelongTo(id, client.name)) return undefined;
    const inRedis = this.waitingUnder(splitId(id).keyHash);
    inRedis.catch(() => undefined);
    let outage: unknown;
    try {
      const payment = await this.row(id);
      if (payment) return viewFor(client, payment);
    } catch (error) {
      if (!(error instanceof DependencyDownError)) throw error;
      outage = error;
    }
    const waiting = await inRedis;
    if (waiting?.id === id) return waiting;
    if (outage) throw outage;
    // It may have moved from Redis to MySQL between the two looks.
    return this.findStored(id, client);
  }

  /** Asks only MySQL. */
  async findStored(id: string, client?: ApiClient): Promise<PaymentView | undefined> {
    const payment = await this.row(id);
    return payment && viewFor(client, payment);
  }

  /** Concurrent callers share a query. */
  row(id: string): Promise<Payment | undefined> {
    return this.rows.add(id);
  }

  async timeline({ id }: { id: string }): Promise<TimelineItem[]> {
    const payment = await this.row(id);
    if (!payment) return [];
    const rows = await this.database.run((manager) =>
      manager.find(TimelineRow, { where: { payment_id: payment.payment_id }, order: { revision: 'ASC' } }),
    );
    const status = payment.status === 'rejected' ? 'rejected' : firstStatus(payment.provider);
    const intake: TimelineEntry = { type: 'status', from: null, status, by: 'intake' };
    return [
      { at: acceptedAt(payment)?.toJSON() ?? null, ...intake, event_id: eventId(id, 0) },
      ...rows.map(({ happened_at, entry, revision }) => ({
        at: happened_at.toISOString(),
        ...entry,
        ...(hasEvent(entry) && { event_id: eventId(id, revision) }),
      })),
    ];
  }

  async waitingUnder(keyHash: string): Promise<WaitingPayment | undefined> {
    const marker = await this.queue.lookup(PAYMENTS_QUEUE, keyHash);
    if (!marker || marker.state === 'done') return undefined;
    const id = joinId({ keyHash, fingerprint: marker.fingerprint });
    return { id, status: marker.state === 'dead' ? 'parked' : 'queued' };
  }
}

function viewFor(client: ApiClient | undefined, payment: Payment): PaymentView | undefined {
  if (client?.ownPaymentsOnly && payment.client !== client.name) return undefined;
  return client?.may.includes('charge') ? toViewWithSecret(payment) : toView(payment);
}

function hasEvent(entry: TimelineEntry): boolean {
  if (entry.type === 'operation') return entry.kind === 'refund' && entry.status !== 'queued';
  return entry.type === 'status' || entry.type === 'dispute';
}
