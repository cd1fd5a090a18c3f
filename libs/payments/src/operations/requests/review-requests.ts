import { Injectable } from '@nestjs/common';
import { MoreThan } from 'typeorm';
import { type ApiClient, ConflictError, Database, RedisQueueClient } from '#platform';
import {
  OPERATION_REQUESTS_QUEUE,
  type OperationRequest,
  type Operator,
  PAYMENT_RESOLUTIONS_QUEUE,
} from '#topology';
import { ChangeWaiter } from '../../events/change-waiter.js';
import { PaymentFinder } from '../../reading/payment-finder.js';
import { TimelineRow } from '../../model/timeline-row.entity.js';
import type { CallEntry, TimelineEntry } from '../../model/timeline.js';
import { OperationQueue } from '../operation-queue.js';
import { refundResolutionProblem, resolutionProblem, retryProblem } from '../rules/resolutions.js';
import type { Operation } from '../../model/operation.entity.js';
import { PaymentStateReader } from '../state/payment-state-reader.js';
import { findOperation, operationInReview, type PaymentState } from '../state/payment-state.js';
import { RefundFinder } from './refund-finder.js';
import type { ResolveDto, ResolveRefundDto } from './request.dto.js';

export interface ReviewResult {
  id: string;
  status: string;
  /** Set once a re-check has been made. */
  answer?: Pick<CallEntry, 'outcome' | 'reason' | 'message' | 'request_id'>;
}

/** `isDone` is false if a processor has not got to the request within the time to wait. */
export type Reviewed = Promise<{ result: ReviewResult; isDone: boolean }>;

/** The gateway's half of what an operator can do about a payment or a refund whose outcome is in doubt. */
@Injectable()
export class ReviewRequests {
  constructor(
    private readonly database: Database,
    private readonly client: RedisQueueClient,
    private readonly queue: OperationQueue,
    private readonly payments: PaymentFinder,
    private readonly refunds: RefundFinder,
    private readonly reader: PaymentStateReader,
    private readonly waiter: ChangeWaiter,
  ) {}

  async recheck(paymentId: string, waitMs: number): Reviewed {
    const state = await this.storedPayment(paymentId);
    const { id, status, provider } = state.payment;
    const isSettled =
      status === 'rejected' || (status === 'succeeded' && !(await this.isSuccessUnconfirmed(state)));
    if (provider === null || isSettled)
      throw new ConflictError(`A payment that is ${status} has nothing to re-check`);
    return this.check(state, id, waitMs);
  }

  async recheckRefund(refundId: string, waitMs: number): Reviewed {
    const [state, { id, status }] = await this.storedRefund(refundId);
    if (state.payment.provider === null || status === 'queued' || status === 'rejected') {
      throw new ConflictError('This refund was never sent to a provider');
    }
    return this.check(state, id, waitMs);
  }

  async resolve(
    paymentId: string,
    { status, reason, force }: ResolveDto,
    admin: ApiClient,
    waitMs: number,
  ): Reviewed {
    const state = await this.storedPayment(paymentId);
    const { id, status: from } = state.payment;
    if (from === 'succeeded' && status === 'failed' && !(await this.isSuccessUnconfirmed(state))) {
      throw new ConflictError(
        'The provider has confirmed this payment, so it cannot become failed. Refund it instead',
      );
    }
    const resolution = { id, status, reason, ...namesOf(admin), from, force };
    refuseIf(resolutionProblem(state, resolution));
    await this.client.enqueue(PAYMENT_RESOLUTIONS_QUEUE, resolution);
    return this.untilDecided(state, id, { status, operator: admin.keyName }, waitMs);
  }

  async resolveRefund(
    refundId: string,
    { status, reason }: ResolveRefundDto,
    admin: ApiClient,
    waitMs: number,
  ): Reviewed {
    const [state, refund] = await this.storedRefund(refundId);
    refuseIf(refundResolutionProblem(state, refund, status));
    await this.send({
      type: 'resolve_refund',
      id: refund.id,
      payment: state.payment.id,
      status,
      reason,
      ...namesOf(admin),
    });
    return this.untilDecided(state, refund.id, { status, operator: admin.keyName }, waitMs);
  }

  async retry(paymentId: string, admin: ApiClient, waitMs: number): Reviewed {
    const state = await this.storedPayment(paymentId);
    refuseIf(retryProblem(state));
    await this.send({ type: 'retry', payment: state.payment.id, ...namesOf(admin) });
    const status = operationInReview(state, 'capture') ? 'authorized' : 'pending';
    return this.untilDecided(state, state.payment.id, { status, operator: admin.keyName }, waitMs);
  }

  private send(request: OperationRequest): Promise<unknown> {
    return this.client.enqueue(OPERATION_REQUESTS_QUEUE, request);
  }

  private async check(state: PaymentState, id: string, waitMs: number): Reviewed {
    const { id: paymentId, provider } = state.payment;
    await this.queue.recheck(provider!, paymentId, id);
    const entry = await this.untilEntry(
      state,
      waitMs,
      (each) =>
        each.type === 'provider_call' &&
        each.call.startsWith('check') &&
        (each.operation ?? paymentId) === id,
    );
    if (entry?.type !== 'provider_call') return { result: resultOf(state, id), isDone: false };
    const { outcome, reason, message, request_id } = entry;
    const result = resultOf((await this.reader.read(paymentId))!, id);
    return { result: { ...result, answer: { outcome, reason, message, request_id } }, isDone: true };
  }

  private async untilDecided(
    state: PaymentState,
    id: string,
    { status, operator }: { status: string; operator: string },
    waitMs: number,
  ): Reviewed {
    const entry = await this.untilEntry(state, waitMs, (each) => {
      if (each.type !== 'status' && each.type !== 'operation' && each.type !== 'resolution_refused')
        return false;
      const subject = ('id' in each && each.id) || state.payment.id;
      return subject === id && each.status === status && each.operator === operator;
    });
    if (entry?.type === 'resolution_refused') refuseIf(entry.reason);
    return entry ? { result: { id, status }, isDone: true } : { result: resultOf(state, id), isDone: false };
  }

  /** The first matching entry that the timeline gains after this state. */
  private untilEntry(
    { payment }: PaymentState,
    waitMs: number,
    matches: (entry: TimelineEntry) => boolean,
  ): Promise<TimelineEntry | undefined> {
    const read = async (): Promise<TimelineEntry | undefined> =>
      (await this.entriesAfter(payment.payment_id, payment.revision)).find(matches);
    return this.waiter.until(payment.id, waitMs, read, () => true);
  }

  /** Whether an operator gave the payment its success, and the provider has not confirmed it since. */
  private async isSuccessUnconfirmed({ payment }: PaymentState): Promise<boolean> {
    const last = (await this.entriesAfter(payment.payment_id, 0)).findLast(
      (entry) => entry.type === 'status' || (entry.type === 'provider_call' && entry.outcome === 'succeeded'),
    );
    return last?.type === 'status' && last.by === 'operator';
  }

  private async entriesAfter(payment_id: string, revision: number): Promise<TimelineEntry[]> {
    const rows = await this.database.run((manager) =>
      manager.find(TimelineRow, {
        where: { payment_id, revision: MoreThan(revision) },
        order: { revision: 'ASC' },
      }),
    );
    return rows.map(({ entry }) => entry);
  }

  private async storedPayment(text: string): Promise<PaymentState> {
    const { id, status } = await this.payments.get(text);
    const state = await this.reader.read(id);
    if (!state) throw new ConflictError(`The payment is still ${status}`);
    return state;
  }

  private async storedRefund(text: string): Promise<[PaymentState, Operation]> {
    const refund = await this.refunds.get(text);
    if (!('payment' in refund) || refund.payment === null)
      throw new ConflictError(`The refund is ${refund.status}`);
    const state = await this.storedPayment(refund.payment);
    return [state, findOperation(state, refund.id)!];
  }
}

function namesOf({ name, keyName }: ApiClient): Operator {
  return { client: name, operator: keyName };
}

function resultOf(state: PaymentState, id: string): ReviewResult {
  return { id, status: (id === state.payment.id ? state.payment : findOperation(state, id)!).status };
}

function refuseIf(problem: string | undefined): void {
  if (problem) throw new ConflictError(`This cannot be done, because ${problem}`);
}
