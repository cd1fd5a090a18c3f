import { Injectable } from '@nestjs/common';
import { QueueRecord, RedisQueueClient } from '#platform';
import { chargesQueue, type OperationMessage } from '#topology';
import { OPEN_STATUSES } from '../model/transitions.js';
import { findOperation, type PaymentState } from './state/payment-state.js';

/** Long enough for a double click to become one check. */
const RECHECK_DELAY_MS = 500;

export interface Addressed {
  provider: string;
  message: OperationMessage;
  /** In milliseconds. */
  delay?: number;
}

/** An open operation has one message, under the operation's id, that snoozes between checks. */
@Injectable()
export class OperationQueue {
  constructor(private readonly queue: RedisQueueClient) {}

  /** An operation whose message is there already keeps it. */
  async add(operations: Addressed[]): Promise<void> {
    const byProvider = new Map<string, QueueRecord[]>();
    for (const { provider, message, delay } of operations) {
      if (!byProvider.has(provider)) byProvider.set(provider, []);
      byProvider.get(provider)!.push(new QueueRecord(message, { id: message.id, delay }));
    }
    await Promise.all(
      [...byProvider].map(([name, records]) => this.queue.enqueueAll(chargesQueue(name), records)),
    );
  }

  /**
   * For an operation that has become open again. A message under its id may then be one that found it
   * closed and is about to end, so it gets a second. That costs only checks, and ends with the operation.
   */
  async addReopened({ provider, message }: Addressed, revision: number): Promise<void> {
    const enqueueAs = (id: string): Promise<{ duplicate: boolean }> =>
      this.queue.enqueue(chargesQueue(provider), new QueueRecord(message, { id }));
    if ((await enqueueAs(message.id)).duplicate) await enqueueAs(`${message.id}/${revision}`);
  }

  /**
   * Gives a message to the payment's open operations, and removes those of the ones that have just ended. It adds
   * by state and not by what changed, so that a redelivery makes up for a crash that came after the commit.
   */
  async follow(before: PaymentState, after: PaymentState, exceptId?: string): Promise<void> {
    const { id: payment, provider, charge_started_at, status, revision } = after.payment;
    if (provider === null) return;
    const [wereOpen, open] = [openIds(before), openIds(after)];
    const ended = wereOpen.filter((id) => id !== exceptId && !open.includes(id));
    // The message of an unsent charge comes from intake or from a rebuild, which know how far to trust its row.
    const isUnsent = status === 'pending' && charge_started_at === null;
    const wanted = open.filter(
      (id) => id !== exceptId && !(id === payment ? isUnsent : isInFlight(after, id)),
    );
    if (wanted.length + ended.length === 0) return;
    const wasClosed = (id: string): boolean =>
      !wereOpen.includes(id) &&
      (id === payment || (findOperation(before, id)?.status ?? 'queued') !== 'queued');
    const address = (id: string): Addressed => ({ provider, message: messageOf(id, payment) });
    await Promise.all([
      this.add(wanted.filter((id) => !wasClosed(id)).map(address)),
      ...wanted.filter(wasClosed).map((id) => this.addReopened(address(id), revision)),
      ...ended.map((id) => this.queue.cancelDelayed(chargesQueue(provider), id)),
    ]);
  }

  isPaused(provider: string): Promise<boolean> {
    return this.queue.inspector.isPaused(chargesQueue(provider));
  }

  async recheck(provider: string, payment: string, id = payment): Promise<void> {
    const message: OperationMessage = { ...messageOf(id, payment), recheck: true };
    const record = new QueueRecord(message, { id: `${id}/recheck`, delay: RECHECK_DELAY_MS });
    await this.queue.enqueue(chargesQueue(provider), record);
  }
}

export function messageOf(id: string, payment: string): OperationMessage {
  return id === payment ? { id } : { id, payment };
}

/** Whoever sent this refund follows it up, and may be doing so without a message on the provider's queue. */
function isInFlight(state: PaymentState, id: string): boolean {
  const { kind, started_at, provider_id } = findOperation(state, id)!;
  return kind === 'refund' && started_at !== null && provider_id === null;
}

function openIds({ payment, operations }: PaymentState): string[] {
  const ids = operations
    .filter(({ kind, status }) => kind !== 'charge' && status === 'pending')
    .map(({ id }) => id);
  return OPEN_STATUSES.includes(payment.status) ? [payment.id, ...ids] : ids;
}
