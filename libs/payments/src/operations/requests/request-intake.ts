import { Injectable } from '@nestjs/common';
import {
  type ApiClient,
  ConflictError,
  DependencyDownError,
  IdConflictError,
  InvalidInputError,
  NotFoundError,
  QueueRecord,
  RedisQueueClient,
  UnprocessableError,
} from '#platform';
import { type ClientRequest, OPERATION_REQUESTS_QUEUE } from '#topology';
import { canonicalAmount } from '../../money.js';
import { parseId, splitId } from '../../payment-id.js';
import { Providers } from '../../providers/providers.js';
import { PaymentFinder } from '../../reading/payment-finder.js';
import {
  keyHolder,
  NOT_YET,
  permanentObstacle,
  presentObstacle,
  repeatedOperation,
} from '../rules/admission.js';
import { newOperationId, refundId } from '../state/operation-id.js';
import { PaymentStateReader } from '../state/payment-state-reader.js';
import type { PaymentState } from '../state/payment-state.js';
import type { CancelDto, CaptureDto, RefundDto } from './request.dto.js';

const KEY_CONFLICT = 'This idempotency key was already used for another refund of this payment';

export interface AcceptedRequest {
  request: ClientRequest;
  /** The payment's status, or `queued` if it has no row yet or MySQL is down. */
  status: string;
  replayed: boolean;
}

/**
 * The gateway's half of captures, cancellations and refunds. It refuses what it can tell to be hopeless, and a
 * processor decides the rest, so a request is accepted while its payment is queued or MySQL is down.
 */
@Injectable()
export class RequestIntake {
  constructor(
    private readonly queue: RedisQueueClient,
    private readonly reader: PaymentStateReader,
    private readonly finder: PaymentFinder,
    private readonly providers: Providers,
  ) {}

  async change(
    type: 'capture' | 'cancel',
    paymentId: string,
    fields: CaptureDto & CancelDto,
    client: ApiClient,
  ): Promise<AcceptedRequest> {
    const request = toRequest(type, paymentId, fields, client, () => newOperationId(type));
    const state = await this.lookUp(request, client);
    const status = state?.payment.status ?? 'queued';
    const earlier = state && repeatedOperation(request, state);
    if (earlier) return { request: { ...request, id: earlier.id }, status, replayed: true };
    if (state) {
      this.refuseIfHopeless(request, state);
      const obstacle = presentObstacle(request, state);
      const isOnItsWay = obstacle === NOT_YET && status === 'pending' && state.payment.capture === 'manual';
      if (obstacle && !(isOnItsWay && type === 'capture')) {
        throw new ConflictError(
          obstacle === NOT_YET ? `A payment that is ${status} allows no ${type}` : obstacle.detail,
        );
      }
    }
    await this.queue.enqueue(OPERATION_REQUESTS_QUEUE, request);
    return { request, status, replayed: false };
  }

  async refund(
    paymentId: string,
    fields: RefundDto,
    key: string | undefined,
    client: ApiClient,
  ): Promise<AcceptedRequest> {
    if (key === undefined) {
      throw new InvalidInputError('A refund needs an Idempotency-Key, so that a retry cannot refund twice');
    }
    const request = toRequest('refund', paymentId, fields, client, (payment, asked) =>
      refundId(payment, client.name, key, JSON.stringify(asked).normalize()),
    );
    const state = await this.lookUp(request, client);
    const status = state?.payment.status ?? 'queued';
    const holder = state && keyHolder(request.id, state);
    if (holder?.id === request.id) return { request, status, replayed: true };
    if (holder) throw new UnprocessableError(KEY_CONFLICT);
    if (state) this.refuseIfHopeless(request, state);

    const { keyHash: id, fingerprint } = splitId(request.id);
    try {
      const record = new QueueRecord(request, { id, fingerprint });
      const { duplicate } = await this.queue.enqueue(OPERATION_REQUESTS_QUEUE, record);
      return { request, status, replayed: duplicate };
    } catch (error) {
      throw error instanceof IdConflictError ? new UnprocessableError(KEY_CONFLICT) : error;
    }
  }

  /** Undefined if the payment may exist and cannot be read yet. */
  private async lookUp({ payment: id }: ClientRequest, client: ApiClient): Promise<PaymentState | undefined> {
    try {
      const state = await this.reader.read(id);
      if (state && (!client.ownPaymentsOnly || state.payment.client === client.name)) return state;
      await this.finder.get(id, client);
    } catch (error) {
      if (!(error instanceof DependencyDownError)) throw error;
    }
    return undefined;
  }

  private refuseIfHopeless(request: ClientRequest, { payment }: PaymentState): void {
    const obstacle = permanentObstacle(request, payment, this.providers.named(payment.provider ?? ''));
    if (!obstacle) return;
    const { code, detail } = obstacle;
    throw code === 'amount_not_expressible'
      ? InvalidInputError.forFields([{ pointer: '/amount', detail }])
      : new UnprocessableError(detail);
  }
}

type Asked = Pick<ClientRequest, 'amount' | 'reason' | 'metadata'>;

function toRequest(
  type: ClientRequest['type'],
  paymentId: string,
  { amount, reason, metadata }: RefundDto,
  { name, ownPaymentsOnly }: ApiClient,
  idOf: (payment: string, asked: Asked) => string,
): ClientRequest {
  const payment = parseId(paymentId);
  if (!payment) throw new NotFoundError('No payment has this id');
  const entries = Object.entries(metadata ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));
  // A refund's id is a hash of this spelling, in which absent fields leave no trace.
  const asked: Asked = {
    amount: amount == null ? undefined : canonicalAmount(amount),
    reason: reason ?? undefined,
    metadata: entries.length > 0 ? Object.fromEntries(entries) : undefined,
  };
  return {
    type,
    id: idOf(payment, asked),
    payment,
    client: name,
    ownPaymentsOnly: ownPaymentsOnly || undefined,
    ...asked,
  };
}
