import { Injectable } from '@nestjs/common';
import { In } from 'typeorm';
import {
  type ApiClient,
  Database,
  DependencyDownError,
  NotFoundError,
  type Page,
  readKeysetPage,
  RedisQueueClient,
} from '#platform';
import { OPERATION_REQUESTS_QUEUE, type RefundView } from '#topology';
import { splitId } from '../../model/payment-id.js';
import { Payment } from '../../model/payment.entity.js';
import { parseRefundId } from '../state/operation-id.js';
import { Operation } from '../../model/operation.entity.js';
import { PaymentStateReader } from '../state/payment-state-reader.js';
import { findOperation, refundsOf } from '../state/payment-state.js';
import { toRefundView } from '../state/refund-view.js';
import { findQueuedRefunds, type QueuedRefund } from './queued-refunds.js';
import type { RefundQuery } from './request.dto.js';

const SHOWN_OF_PAYMENT = {
  payment_id: true,
  id: true,
  currency: true,
  client: true,
  payment_ref_no: true,
  order_ref: true,
};

/** A refund that has no row yet has only an id and a status. */
export type FoundRefund = RefundView | { id: string; status: 'queued' | 'parked' };

/** Finds refunds, wherever they are on their way. With a client, it shows only what that client may see. */
@Injectable()
export class RefundFinder {
  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
    private readonly reader: PaymentStateReader,
  ) {}

  /** For an id as a client typed it. When a server is down and it cannot tell, it throws that. */
  async get(text: string, client?: ApiClient): Promise<FoundRefund> {
    const id = parseRefundId(text);
    const refund = id && (await this.find(id, client));
    if (!refund) throw new NotFoundError('No refund has this id');
    return refund;
  }

  async findStored(id: string, client?: ApiClient): Promise<RefundView | undefined> {
    return this.database.run(async (manager) => {
      // A request that was rejected for lack of a payment can succeed when it is sent again, and is then shown.
      const refund = await manager.findOne(Operation, { where: { id }, order: { payment_id: 'DESC' } });
      if (!refund) return undefined;
      const payment = await manager.findOne(Payment, {
        select: SHOWN_OF_PAYMENT,
        where: { payment_id: refund.payment_id },
      });
      const isHidden = client?.ownPaymentsOnly && (payment ?? refund).client !== client.name;
      return isHidden ? undefined : toRefundView(refund, payment);
    });
  }

  /** Oldest first, and then those that are only in Redis. Redis is read first, so none is missed on its way. */
  async ofPayment(paymentId: string): Promise<(RefundView | QueuedRefund)[]> {
    const queued = await findQueuedRefunds(this.queue.inspector, paymentId);
    const state = await this.reader.read(paymentId);
    if (!state) return queued;
    const stored = refundsOf(state).map((refund) => toRefundView(refund, state.payment));
    return [...stored, ...queued.filter(({ id }) => !findOperation(state, id))];
  }

  /** The refunds of all payments that have one status, newest first. */
  page({ status, ...page }: RefundQuery): Promise<Page<RefundView>> {
    return this.database.run(async (manager) => {
      const query = manager.createQueryBuilder(Operation, 'o').where({ kind: 'refund', status });
      const { data, next_cursor } = await readKeysetPage(query, page, ['created_at', 'payment_id', 'id']);
      const payments = await manager.find(Payment, {
        select: SHOWN_OF_PAYMENT,
        where: { payment_id: In(data.map(({ payment_id }) => payment_id)) },
      });
      const byRow = new Map(payments.map((payment) => [payment.payment_id, payment]));
      return {
        data: data.map((refund) => toRefundView(refund, byRow.get(refund.payment_id) ?? null)),
        next_cursor,
      };
    });
  }

  private async find(id: string, client?: ApiClient): Promise<FoundRefund | undefined> {
    let outage: unknown;
    try {
      const stored = await this.findStored(id, client);
      if (stored) return stored;
    } catch (error) {
      if (!(error instanceof DependencyDownError)) throw error;
      outage = error;
    }
    const { keyHash, fingerprint } = splitId(id);
    const marker = await this.queue.lookup(OPERATION_REQUESTS_QUEUE, keyHash);
    if (marker?.fingerprint === fingerprint && marker.state !== 'done') {
      return { id, status: marker.state === 'dead' ? 'parked' : 'queued' };
    }
    if (outage) throw outage;
    // It may have moved from Redis to MySQL between the two looks.
    return this.findStored(id, client);
  }
}
