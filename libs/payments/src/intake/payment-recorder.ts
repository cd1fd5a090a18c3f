import { Injectable } from '@nestjs/common';
import { type FieldError, parseJson, PermanentError, type QueueMessage, validateDto } from '#platform';
import type { PaymentMessage } from '#topology';
import { ChargeQueue } from '../operations/charge-queue.js';
import { PaymentActivity } from '../payment-activity.js';
import { PaymentEvents } from '../payment-events.js';
import { isId, joinId, keyOfPlainMessage } from '../payment-id.js';
import { Providers } from '../providers/providers.js';
import { type NewPayment, toNewPayment } from '../storage/new-payment.js';
import { PaymentStore } from '../storage/payment-store.js';
import { KeyedPaymentDto } from './create-payment.dto.js';
import { decodePayment, paymentIdOf, toAccepted } from './payment-codec.js';
import { paymentErrors } from './payment-rules.js';

const WAIT_FOR_NEWER_REPLICA_MS = 5000;

/** The processor's half of intake: stores a batch, then starts what follows from it. */
@Injectable()
export class PaymentRecorder {
  constructor(
    private readonly store: PaymentStore,
    private readonly providers: Providers,
    private readonly events: PaymentEvents,
    private readonly charges: ChargeQueue,
    private readonly activity: PaymentActivity,
  ) {}

  async record(messages: readonly QueueMessage[]): Promise<void> {
    const payments: NewPayment[] = [];
    for (const message of messages) {
      try {
        const payment = this.read(message);
        if (payment) payments.push(payment);
        else message.snooze(WAIT_FOR_NEWER_REPLICA_MS);
      } catch (error) {
        message.fail(new PermanentError(`Invalid payment: ${(error as Error).message}`, { cause: error }));
      }
    }
    const { stored, repeated } = await this.store.insert(payments);
    this.activity.stored(stored);
    const accepted = [...stored, ...repeated];
    await this.events.publishStored(accepted);
    await this.charges.add(accepted.flatMap(({ id, provider }) => (provider ? { id, provider } : [])));
  }

  /** Undefined for a message that only a later release understands. */
  private read(message: QueueMessage): NewPayment | undefined {
    const id = joinId({ keyHash: message.id, fingerprint: message.fingerprint ?? '' });
    if (message.plain || !isId(id) || !Array.isArray(message.data)) return this.readForeign(message);
    const payment = decodePayment(message.data as PaymentMessage);
    return payment && toNewPayment(payment, id, message.enqueuedAt);
  }

  /** Payment JSON that did not pass through the gateway meets the same rules here. */
  private readForeign({ body, id, enqueuedAt }: QueueMessage): NewPayment {
    const payment = parseJson(body) as KeyedPaymentDto;
    refuseIfAny(validateDto(KeyedPaymentDto, payment));
    const accepted = toAccepted(payment);
    refuseIfAny(paymentErrors(accepted, payment.idempotency_key != null, this.providers));
    const key = payment.idempotency_key ?? keyOfPlainMessage(id);
    return toNewPayment(accepted, paymentIdOf(accepted, key), enqueuedAt);
  }
}

function refuseIfAny(errors: FieldError[]): void {
  if (errors.length > 0) throw new Error(errors.map(({ detail }) => detail).join('; '));
}
