import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { type FieldError, IdConflictError, Metrics, Problem, QueueRecord, RedisQueueClient } from '#platform';
import { PAYMENTS_QUEUE } from '#topology';
import { joinId, keyAtPosition } from '../payment-id.js';
import { Providers } from '../providers/providers.js';
import type { CreatePaymentDto, KeyedPaymentDto } from './create-payment.dto.js';
import { type AcceptedPayment, encodePayment, identify, toAccepted } from './payment-codec.js';
import { paymentErrors } from './payment-rules.js';

const KEY_CONFLICT = 'This idempotency key was already used for another payment';
const MOST_ERRORS = 100;

type Counter = ReturnType<Metrics['counter']>;

/** The gateway's half of intake: once a call resolves, Redis has the payments on disk. */
@Injectable()
export class PaymentIntake {
  private readonly acceptedTotal: Counter;
  private readonly replayedTotal: Counter;

  constructor(
    private readonly queue: RedisQueueClient,
    private readonly providers: Providers,
    metrics: Metrics,
  ) {
    this.acceptedTotal = metrics.counter('paybelt_payments_accepted_total', 'New payments accepted');
    this.replayedTotal = metrics.counter('paybelt_payments_replayed_total', 'Repeats of accepted payments');
  }

  async accept(
    payment: CreatePaymentDto,
    key: string | undefined,
  ): Promise<{ id: string; replayed: boolean }> {
    const message = toAccepted(payment);
    refuseIfAny(paymentErrors(message, key !== undefined, this.providers));
    const { id, record } = toRecord(message, key);
    try {
      const { duplicate } = await this.queue.enqueue(PAYMENTS_QUEUE, record);
      (duplicate ? this.replayedTotal : this.acceptedTotal).inc();
      return { id, replayed: duplicate };
    } catch (error) {
      throw error instanceof IdConflictError ? new Problem(422, KEY_CONFLICT) : error;
    }
  }

  /** All or none. `replayed` is true if none of them is new. */
  async acceptAll(
    payments: KeyedPaymentDto[],
    batchKey: string | undefined,
  ): Promise<{ ids: string[]; replayed: boolean }> {
    const errors: FieldError[] = [];
    const prepared = payments.map((payment, index) => {
      const key = payment.idempotency_key ?? (batchKey && keyAtPosition(batchKey, index));
      const message = toAccepted(payment);
      for (const { pointer, detail } of paymentErrors(message, key !== undefined, this.providers)) {
        errors.push({ pointer: `/payments/${index}${pointer}`, detail });
      }
      return toRecord(message, key);
    });
    refuseIfAny(errors);
    try {
      const receipts = await this.queue.enqueueAll(
        PAYMENTS_QUEUE,
        prepared.map(({ record }) => record),
      );
      const repeats = receipts.filter(({ duplicate }) => duplicate).length;
      this.replayedTotal.inc(repeats);
      this.acceptedTotal.inc(payments.length - repeats);
      return { ids: prepared.map(({ id }) => id), replayed: repeats === payments.length };
    } catch (error) {
      if (!(error instanceof IdConflictError)) throw error;
      const pointer = `/payments/${error.index}${payments[error.index].idempotency_key ? '/idempotency_key' : ''}`;
      throw new Problem(422, `${KEY_CONFLICT}, at ${pointer}`, {
        errors: [{ pointer, detail: KEY_CONFLICT }],
      });
    }
  }
}

function toRecord(message: AcceptedPayment, key: string = randomUUID()): { id: string; record: QueueRecord } {
  const parts = identify(message, key);
  const record = new QueueRecord(encodePayment(message), {
    id: parts.keyHash,
    fingerprint: parts.fingerprint,
  });
  return { id: joinId(parts), record };
}

function refuseIfAny(errors: FieldError[]): void {
  if (errors.length > 0) throw new Problem(400, errors[0].detail, { errors: errors.slice(0, MOST_ERRORS) });
}
