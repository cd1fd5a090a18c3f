import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import {
  type FieldError,
  IdConflictError,
  InvalidInputError,
  Metrics,
  QueueRecord,
  RedisQueueClient,
  UnprocessableError,
} from '#platform';
import { PAYMENTS_QUEUE } from '#topology';
import { KEY_REUSED } from '../model/new-payment.js';
import { type IdParts, joinId, keyAtPosition } from '../model/payment-id.js';
import { Providers } from '../providers/providers.js';
import type { StoredKeys } from '../storage/key-owners.js';
import { batchNotes } from './changed-batches.js';
import type { CreatePaymentDto, KeyedPaymentDto } from '../model/create-payment.dto.js';
import {
  type AcceptedPayment,
  encodePayment,
  identify,
  type IntakeNotes,
  paymentJson,
  toAccepted,
} from '../model/payment-codec.js';
import { paymentErrors } from './payment-rules.js';
import { StoredKeysReader } from './stored-keys-reader.js';

const KEY_CONFLICT = 'This idempotency key was already used for another payment';
const MOST_ERRORS = 100;

type Counter = ReturnType<Metrics['counter']>;

interface Submission extends IdParts {
  id: string;
  payment: AcceptedPayment;
  json: string;
  notes?: IntakeNotes;
  /** In a batch: the payment's position, and whether its key is its own or comes from that position. */
  position?: number;
  hasOwnKey?: boolean;
}

/**
 * The gateway's half of intake: once a call resolves, Redis has the payments on disk. A key that is new to Redis
 * is accepted without asking MySQL, which rejects the payment later if the key is taken. When Redis knows a key,
 * MySQL is asked, because Redis may know of a payment that MySQL rejected or lost.
 */
@Injectable()
export class PaymentIntake {
  private readonly acceptedTotal: Counter;
  private readonly replayedTotal: Counter;

  constructor(
    private readonly queue: RedisQueueClient,
    private readonly providers: Providers,
    private readonly storedKeys: StoredKeysReader,
    metrics: Metrics,
  ) {
    this.acceptedTotal = metrics.counter('paybelt_payments_accepted_total', 'New payments accepted');
    this.replayedTotal = metrics.counter('paybelt_payments_replayed_total', 'Repeats of accepted payments');
  }

  async accept(
    request: CreatePaymentDto,
    key: string | undefined,
    client: string,
  ): Promise<{ id: string; replayed: boolean }> {
    const payment = toAccepted(request, client);
    refuseIfAny(paymentErrors(payment, key !== undefined, this.providers));
    const submission = toSubmission(payment, key);
    let newPayments = 1;
    try {
      const { duplicate } = await this.queue.enqueue(PAYMENTS_QUEUE, toRecord(submission));
      if (duplicate) {
        newPayments = 0;
        await this.resendIfLost([submission], true);
      }
    } catch (error) {
      newPayments = await this.retryAfterConflict(error, [submission]);
    }
    (newPayments === 1 ? this.acceptedTotal : this.replayedTotal).inc();
    return { id: submission.id, replayed: newPayments === 0 };
  }

  /** All or none. `replayed` is true if none of them is new. */
  async acceptAll(
    requests: KeyedPaymentDto[],
    batchKey: string | undefined,
    client: string,
  ): Promise<{ ids: string[]; replayed: boolean }> {
    const errors: FieldError[] = [];
    const submissions = requests.map((request, position) => {
      const key = request.idempotency_key ?? (batchKey && keyAtPosition(batchKey, position));
      const payment = toAccepted(request, client);
      for (const { pointer, detail } of paymentErrors(payment, key !== undefined, this.providers)) {
        errors.push({ pointer: `/payments/${position}${pointer}`, detail });
      }
      return toSubmission(payment, key, position, request.idempotency_key != null);
    });
    refuseIfAny(errors);

    const stored = batchKey === undefined ? undefined : await this.checkBatchKey(submissions, batchKey);
    const newPayments = await this.submit(submissions, stored).catch((error: unknown) =>
      this.retryAfterConflict(error, submissions),
    );
    this.acceptedTotal.inc(newPayments);
    this.replayedTotal.inc(submissions.length - newPayments);
    return { ids: submissions.map(({ id }) => id), replayed: newPayments === 0 };
  }

  /**
   * In a batch that is resent with a line inserted, the last payment moves to a position whose key is free. If
   * MySQL knows the batch, this resolves to its keys, so that the whole of it can be refused.
   */
  private async checkBatchKey(submissions: Submission[], batchKey: string): Promise<StoredKeys | undefined> {
    const byPosition = submissions.filter(({ hasOwnKey }) => !hasOwnKey);
    if (byPosition.length === 0) return undefined;
    const [{ keyHash }] = byPosition;
    const wasStored = (await this.storedKeys.read([keyHash]))?.owners.has(keyHash);
    const isMixed = byPosition.length < submissions.length;
    // The first key settles the usual case. In any other, and wherever money moves, the processor checks each one.
    if (wasStored !== false || isMixed || byPosition.some(({ payment }) => payment.provider)) {
      const notes = batchNotes(
        batchKey,
        byPosition.map(({ payment }) => payment),
        isMixed,
      );
      byPosition.forEach((submission, index) => (submission.notes = { batch: notes[index] }));
    }
    return wasStored ? this.readKeysOf(submissions) : undefined;
  }

  /** Resolves to the number of payments that are new. */
  private async submit(submissions: Submission[], stored?: StoredKeys): Promise<number> {
    if (stored) refuseTakenKeys(submissions, stored);
    const unstored = stored ? submissions.filter(({ id }) => !stored.accepted.has(id)) : submissions;
    if (unstored.length === 0) return 0;
    const receipts = await this.queue
      .enqueueAll(PAYMENTS_QUEUE, unstored.map(toRecord))
      .catch((error: unknown) => {
        throw stored && error instanceof IdConflictError ? keyConflict(unstored[error.index]) : error;
      });
    const repeats = unstored.filter((_, index) => receipts[index].duplicate);
    if (repeats.length > 0) await this.resendIfLost(repeats, repeats.length === unstored.length);
    return unstored.length - repeats.length;
  }

  /** After Redis forgot a key, a payment that MySQL then rejected may hold the marker of one that MySQL has. */
  private async retryAfterConflict(error: unknown, submissions: Submission[]): Promise<number> {
    if (!(error instanceof IdConflictError)) throw error;
    const stored = await this.readKeysOf(submissions);
    const conflicting = submissions[submissions.length === 1 ? 0 : error.index];
    if (!stored?.accepted.has(conflicting.id)) throw keyConflict(conflicting);
    return this.submit(submissions, stored);
  }

  /** Redis has seen these payments. Unless MySQL has them now, they are queued again, which is always safe. */
  private async resendIfLost(repeats: Submission[], mayRefuse: boolean): Promise<void> {
    const stored = await this.readKeysOf(repeats);
    if (stored && mayRefuse) refuseTakenKeys(repeats, stored);
    const missing = repeats.filter(({ id }) => !stored?.accepted.has(id) && !stored?.rejected.has(id));
    if (missing.length === 0) return;
    await this.queue.forget(
      PAYMENTS_QUEUE,
      missing.map(({ keyHash }) => keyHash),
    );
    await this.queue.enqueueAll(
      PAYMENTS_QUEUE,
      missing.map((submission) => toRecord({ ...submission, notes: { ...submission.notes, resent: true } })),
    );
  }

  private readKeysOf(submissions: Submission[]): Promise<StoredKeys | undefined> {
    return this.storedKeys.read(submissions.map(({ keyHash }) => keyHash));
  }
}

function toSubmission(
  payment: AcceptedPayment,
  key: string = randomUUID(),
  position?: number,
  hasOwnKey?: boolean,
): Submission {
  const json = paymentJson(payment);
  const parts = identify(payment, key, json);
  return {
    id: joinId(parts),
    keyHash: parts.keyHash,
    fingerprint: parts.fingerprint,
    payment,
    json,
    position,
    hasOwnKey,
  };
}

function toRecord({ payment, json, notes, keyHash, fingerprint }: Submission): QueueRecord {
  return new QueueRecord(encodePayment(payment, notes, json), { id: keyHash, fingerprint });
}

function refuseTakenKeys(submissions: Submission[], { owners, accepted, rejected }: StoredKeys): void {
  const taken = submissions.find(
    ({ id, keyHash }) =>
      !accepted.has(id) && owners.get(keyHash) !== id && (owners.has(keyHash) || rejected.has(id)),
  );
  if (taken) throw keyConflict(taken);
}

function keyConflict({ position, hasOwnKey }: Submission): UnprocessableError {
  if (position === undefined) return new UnprocessableError(KEY_CONFLICT, { code: KEY_REUSED });
  const pointer = `/payments/${position}${hasOwnKey ? '/idempotency_key' : ''}`;
  return new UnprocessableError(`${KEY_CONFLICT}, at ${pointer}`, {
    code: KEY_REUSED,
    errors: [{ pointer, detail: KEY_CONFLICT }],
  });
}

function refuseIfAny(errors: FieldError[]): void {
  if (errors.length > 0) throw InvalidInputError.forFields(errors.slice(0, MOST_ERRORS));
}
