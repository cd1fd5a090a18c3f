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
import { type AuditMessage, type ClientRequest, OPERATION_REQUESTS_QUEUE } from '#topology';
import { canonicalAmount } from '../../model/money.js';
import { KEY_REUSED } from '../../model/new-payment.js';
import { parseId, splitId } from '../../model/payment-id.js';
import { Providers } from '../../providers/providers.js';
import { PaymentFinder } from '../../reading/payment-finder.js';
import {
  isKeyTaken,
  NOT_YET,
  type PaymentTerms,
  permanentObstacle,
  presentObstacle,
  repeatedOperation,
} from '../rules/admission.js';
import { captureId, haveSameKey, newOperationId, refundId } from '../state/operation-id.js';
import { PaymentStateReader } from '../state/payment-state-reader.js';
import { RefundTargetReader } from './refund-target-reader.js';
import type { CancelDto, CaptureDto, RefundDto } from './request.dto.js';

const KEY_CONFLICT = 'This idempotency key was already used for another request about this payment';

export interface Sender {
  client: ApiClient;
  /** The idempotency key of a capture or a refund. */
  key?: string;
  audit?: AuditMessage;
}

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
    private readonly targets: RefundTargetReader,
    private readonly finder: PaymentFinder,
    private readonly providers: Providers,
  ) {}

  async change(
    type: 'capture' | 'cancel',
    paymentId: string,
    fields: CaptureDto & CancelDto,
    sender: Sender,
  ): Promise<AcceptedRequest> {
    const { client, key } = sender;
    const request = toRequest(type, paymentId, fields, sender, (payment, asked) =>
      key === undefined ? newOperationId(type) : captureId(payment, client.name, key, JSON.stringify(asked)),
    );
    if (key !== undefined) request.hasKey = true;
    const read = await this.reader.read(request.payment).catch(unlessDown);
    const state = read && isVisible(read.payment, client) ? read : undefined;
    if (!state && read !== null) await this.refuseIfUnknown(request, client);
    const status = state?.payment.status ?? 'queued';
    const earlier = state && repeatedOperation(request, state);
    if (earlier) return { request: { ...request, id: earlier.id }, status, replayed: true };
    if (state) {
      if (isKeyTaken(request.id, state)) throw keyConflict();
      this.refuseIfHopeless(request, state.payment);
      const obstacle = presentObstacle(request, state);
      const mayWait = type === 'cancel' || (status === 'pending' && state.payment.capture === 'manual');
      if (obstacle === NOT_YET && !mayWait) {
        throw new ConflictError(`A payment that is ${status} allows no ${type}`, {
          code: `payment_${status}`,
        });
      }
      if (obstacle && obstacle !== NOT_YET) throw new ConflictError(obstacle.detail, { code: obstacle.code });
    }
    await this.queue.enqueue(OPERATION_REQUESTS_QUEUE, request);
    return { request, status, replayed: false };
  }

  async refund(
    paymentId: string,
    fields: RefundDto,
    sender: Sender,
  ): Promise<Omit<AcceptedRequest, 'status'>> {
    const { client, key } = sender;
    if (key === undefined) {
      throw new InvalidInputError('A refund needs an Idempotency-Key, so that a retry cannot refund twice', {
        code: 'idempotency_key_required',
      });
    }
    const request = toRequest('refund', paymentId, fields, sender, (payment, asked) =>
      refundId(payment, client.name, key, JSON.stringify(asked).normalize()),
    );
    const { id } = request;
    const target = await this.targets.read(request.payment).catch(unlessDown);
    if (target && isVisible(target, client)) {
      if (target.refundIds.includes(id)) return { request, replayed: true };
      if (target.refundIds.some((other) => haveSameKey(id, other))) throw keyConflict();
      this.refuseIfHopeless(request, target);
    } else if (target !== null) {
      await this.refuseIfUnknown(request, client);
    }

    const { keyHash, fingerprint } = splitId(id);
    try {
      const record = new QueueRecord(request, { id: keyHash, fingerprint });
      const { duplicate } = await this.queue.enqueue(OPERATION_REQUESTS_QUEUE, record);
      return { request, replayed: duplicate };
    } catch (error) {
      throw error instanceof IdConflictError ? keyConflict() : error;
    }
  }

  /** A payment that has no row may still be waiting in Redis. */
  private async refuseIfUnknown({ payment }: ClientRequest, client: ApiClient): Promise<void> {
    await this.finder.get(payment, client).catch(unlessDown);
  }

  private refuseIfHopeless(request: ClientRequest, payment: PaymentTerms): void {
    const obstacle = permanentObstacle(request, payment, this.providers.named(payment.provider ?? ''));
    if (!obstacle) return;
    const { code, detail } = obstacle;
    throw code === 'amount_not_expressible'
      ? InvalidInputError.forFields([{ pointer: '/amount', detail }])
      : new UnprocessableError(detail, { code });
  }
}

function keyConflict(): UnprocessableError {
  return new UnprocessableError(KEY_CONFLICT, { code: KEY_REUSED });
}

/** Null stands for a read that failed because a server is down, so that the gateway cannot tell. */
function unlessDown(error: unknown): null {
  if (error instanceof DependencyDownError) return null;
  throw error;
}

function isVisible(payment: { client: string }, client: ApiClient): boolean {
  return !client.ownPaymentsOnly || payment.client === client.name;
}

type Asked = Pick<ClientRequest, 'amount' | 'reason' | 'metadata'>;

function toRequest(
  type: ClientRequest['type'],
  paymentId: string,
  { amount, reason, metadata }: RefundDto,
  { client: { name, ownPaymentsOnly }, audit }: Sender,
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
    audit,
  };
}
