import { Injectable } from '@nestjs/common';
import {
  backoffDelay,
  Database,
  DependencyDownError,
  isDuplicateKey,
  type FieldError,
  parseJson,
  PermanentError,
  type QueueMessage,
  QueueRecord,
  RedisQueueClient,
  validateDto,
} from '#platform';
import { type PaymentMessage, PAYMENTS_QUEUE } from '#topology';
import { removeCardNumbers } from '../model/card-number.js';
import { EventPublisher } from '../events/event-publisher.js';
import { PaymentActivity } from '../storage/payment-activity.js';
import { areIdParts, joinId, keyOfPlainMessage } from '../model/payment-id.js';
import { Providers } from '../providers/providers.js';
import { asRejected, type NewPayment, toNewPayment } from '../model/new-payment.js';
import { PaymentStore } from '../storage/payment-store.js';
import { type BatchPayment, findMovedPayments } from './changed-batches.js';
import { KeyedPaymentDto } from '../model/create-payment.dto.js';
import { decodePayment, paymentIdOf, toAccepted } from '../model/payment-codec.js';
import { OrderAdmission } from './order-admission.js';
import { paymentErrors } from './payment-rules.js';
import { withoutCardNumbers } from './refused-push.js';
import { RepairedPayments } from './repaired-payments.js';

const WAIT_FOR_NEWER_REPLICA_MS = 5000;
const WAIT_FOR_ORDER = { first: 20, max: 1000 };
/** With the delays above, a payment waits about 15 seconds for an earlier one of its order to be canceled. */
const MOST_WAITS_FOR_ORDER = 25;
const MOST_TRIES = 10;

/** The processor's half of intake: stores a batch, then starts what follows from it. */
@Injectable()
export class PaymentRecorder {
  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
    private readonly store: PaymentStore,
    private readonly providers: Providers,
    private readonly orders: OrderAdmission,
    private readonly repaired: RepairedPayments,
    private readonly publisher: EventPublisher,
    private readonly activity: PaymentActivity,
  ) {}

  async record(messages: readonly QueueMessage[]): Promise<void> {
    let payments: NewPayment[] = [];
    const inDoubt: BatchPayment[] = [];
    const replacements: QueueRecord[] = [];
    const forOrders = new Map<string, QueueMessage[]>();
    const take = (payment: NewPayment, message: QueueMessage): void => {
      if (payment.provider) payment.livemode = this.providers.named(payment.provider)?.livemode;
      if (payment.order_ref) forOrders.set(payment.id, [message, ...(forOrders.get(payment.id) ?? [])]);
      payments.push(payment);
    };
    for (const message of messages) {
      const parts = { keyHash: message.id, fingerprint: message.fingerprint ?? '' };
      try {
        if (message.plain || !areIdParts(parts) || !Array.isArray(message.data)) {
          take(this.readForeign(message), message);
          continue;
        }
        const id = joinId(parts);
        const payment = decodePayment(message.data as PaymentMessage);
        if (payment) take(toNewPayment(payment, id, message.enqueuedAt), message);
        else message.snooze(WAIT_FOR_NEWER_REPLICA_MS);
        if (payment?.notes?.batch) inDoubt.push({ id, payment, note: payment.notes.batch });
      } catch (error) {
        const replacement = refuse(message, error as Error);
        if (replacement) replacements.push(replacement);
      }
    }
    if (inDoubt.length > 0) {
      const moved = await this.database.run((manager) => findMovedPayments(manager, inDoubt));
      payments = payments.map((payment) => (moved.has(payment.id) ? asRejected(payment) : payment));
    }

    await this.admitAndStore(payments, forOrders);
    if (replacements.length > 0) await this.queue.enqueueAll(PAYMENTS_QUEUE, replacements);
    await this.publisher.flush();
  }

  /** `forOrders` has the messages of each payment with an `order_ref`. Plain pushes can bring one payment twice. */
  private async admitAndStore(payments: NewPayment[], forOrders: Map<string, QueueMessage[]>): Promise<void> {
    const mayWait = (id: string): boolean => forOrders.get(id)![0].snoozes < MOST_WAITS_FOR_ORDER;
    for (let tries = 1; ; tries++) {
      const { rows, waiting } = await this.orders.admit(payments, mayWait);
      try {
        const { stored, repeated } = await this.store.insert(rows);
        this.activity.stored(stored);
        if (repeated.length > 0) await this.repaired.fillIn(repeated);
      } catch (error) {
        const hasLostRace = forOrders.size > 0 && [error, (error as Error).cause].some(isDuplicateKey);
        if (!hasLostRace) throw error;
        if (tries < MOST_TRIES) continue;
        throw new DependencyDownError('The orders keep changing', { cause: error });
      }
      for (const message of waiting.flatMap((id) => forOrders.get(id)!)) {
        message.snooze(backoffDelay(message.snoozes + 1, WAIT_FOR_ORDER));
      }
      return;
    }
  }

  /** Payment JSON that did not pass through the gateway meets the same rules here. */
  private readForeign({ id, body, headers, enqueuedAt }: QueueMessage): NewPayment {
    if (headers.refusal !== undefined) throw new Error(headers.refusal);
    const request = parseJson(body) as KeyedPaymentDto;
    refuseIfAny(validateDto(KeyedPaymentDto, request));
    const payment = toAccepted(request);
    refuseIfAny(paymentErrors(payment, request.idempotency_key != null, this.providers));
    const key = request.idempotency_key ?? keyOfPlainMessage(id);
    return toNewPayment(payment, paymentIdOf(payment, key), enqueuedAt);
  }
}

/**
 * Makes a message a dead letter. Those are kept and shown, so if it holds a card number, this gives a copy without
 * the number, to be enqueued in its place. The copy carries the reason, so it is refused whatever it now holds.
 */
function refuse(message: QueueMessage, error: Error): QueueRecord | undefined {
  const copy = withoutCardNumbers(message.body);
  if (copy) {
    const id = `${message.id.slice(0, 400)}/without-card-number`;
    return new QueueRecord(copy, { id, headers: { refusal: removeCardNumbers(error.message) } });
  }
  const junk = message.headers.refusal !== undefined;
  message.fail(new PermanentError(`Invalid payment: ${error.message}`, { cause: error, junk }));
  return undefined;
}

function refuseIfAny(errors: FieldError[]): void {
  if (errors.length > 0) throw new Error(errors.map(({ detail }) => detail).join('; '));
}
