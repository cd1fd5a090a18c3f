import { hash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { QueueRecord, RedisQueueClient } from '#platform';
import { chargesQueue, type OperationMessage } from '#topology';
import type { Operation } from '../model/operation.entity.js';
import type { Payment } from '../model/payment.entity.js';
import { messagesIn } from './queued-messages.js';
import type { PaymentChange } from './state/payment-change.js';

/** Long enough for a double click to become one check. */
const RECHECK_DELAY_MS = 500;

/**
 * Prompts operations. An operation's row says what is due and when, and a message only has a processor look at that
 * row. The runner drops a message for an earlier turn, and `OverdueSweep` makes up for one that is missing.
 */
@Injectable()
export class OperationQueue {
  constructor(private readonly queue: RedisQueueClient) {}

  /** Resolves to whether the message is new: a turn that has its message already gets no second one. */
  async prompt(provider: string, message: OperationMessage, at?: Date): Promise<boolean> {
    const record = new QueueRecord(message, { id: messageId(message), delay: at });
    return !(await this.queue.enqueue(chargesQueue(provider), record)).duplicate;
  }

  /** Prompts the turns that a committed change has scheduled, and withdraws the messages of those that it has ended. */
  follow({ before, payment, operations, answered }: PaymentChange): Promise<unknown> | undefined {
    const pushes: Promise<unknown>[] = [];
    for (const [index, operation] of operations.entries()) {
      const earlier: Operation | undefined = before.operations[index];
      if (operation.due_at === (earlier?.due_at ?? null)) continue;
      const provider = operation.provider!;
      if (earlier?.due_at && !answered.includes(operation.id)) {
        pushes.push(this.queue.cancelDelayed(chargesQueue(provider), messageId(earlier)));
      }
      if (operation.due_at === null) continue;
      // An operation that has just opened is due at once, whatever this process's clock says.
      const at = earlier?.due_at ? operation.due_at : undefined;
      pushes.push(this.prompt(provider, messageOf(operation, payment.id), at));
    }
    return pushes.length > 0 ? Promise.all(pushes) : undefined;
  }

  /** Calls share a check that has not started. One that is running may have asked too early, so another follows it. */
  async recheck(provider: string, payment: string, id = payment): Promise<void> {
    const message: OperationMessage = { ...messageOf({ id, turn: 0 }, payment), recheck: true };
    const debounce = { key: `${id}/recheck`, ms: RECHECK_DELAY_MS, maxWait: RECHECK_DELAY_MS };
    await this.queue.enqueue(chargesQueue(provider), new QueueRecord(message, { debounce }));
  }

  /** Checks at once. Calls that saw the same revision, and pass on the same details, share one check. */
  async refresh(
    { id, provider, revision }: Payment,
    refresh: NonNullable<OperationMessage['refresh']>,
  ): Promise<void> {
    const details = refresh.details ? hash('sha256', JSON.stringify(refresh.details)) : '';
    const message: OperationMessage = { id, recheck: true, refresh };
    await this.queue.enqueue(
      chargesQueue(provider!),
      new QueueRecord(message, { id: `${id}/refresh/${revision}/${details}` }),
    );
  }

  /** Removes the refreshes of a payment, whose details may name its payer. False if one may still be there. */
  async withdrawRefreshes({ id: payment, provider }: Payment): Promise<boolean> {
    const [{ inspector }, queue] = [this.queue, chargesQueue(provider!)];
    let isClean = true;
    for await (const { id, state } of messagesIn(inspector, queue, [
      'delayed',
      'waiting',
      'active',
      'dead',
    ])) {
      if (!id.startsWith(`${payment}/refresh/`)) continue;
      isClean = false;
      await (state === 'dead' ? inspector.discard(queue, { ids: [id] }) : this.queue.cancel(queue, id));
    }
    return isClean;
  }
}

export function messageOf({ id, turn }: Pick<Operation, 'id' | 'turn'>, payment: string): OperationMessage {
  return { id, payment: id === payment ? undefined : payment, turn: turn || undefined };
}

function messageId({ id, turn }: { id: string; turn?: number }): string {
  return turn ? `${id}#${turn}` : id;
}
