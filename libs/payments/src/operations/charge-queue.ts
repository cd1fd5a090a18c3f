import { Injectable } from '@nestjs/common';
import { QueueRecord, RedisQueueClient } from '#platform';
import { type ChargeMessage, chargesQueue } from '#topology';

/** Long enough for a double click to become one check. */
const RECHECK_DELAY_MS = 500;

/** A pending payment has one message, under the payment's id, that snoozes between checks. */
@Injectable()
export class ChargeQueue {
  constructor(private readonly queue: RedisQueueClient) {}

  /** Passes over payments that have no provider, and those whose message is there already. */
  async add(payments: { id: string; provider: string | null }[]): Promise<void> {
    const byProvider = new Map<string, QueueRecord[]>();
    for (const { id, provider } of payments) {
      if (provider === null) continue;
      if (!byProvider.has(provider)) byProvider.set(provider, []);
      byProvider.get(provider)!.push(new QueueRecord({ id } satisfies ChargeMessage, { id }));
    }
    await Promise.all(
      [...byProvider].map(([name, records]) => this.queue.enqueueAll(chargesQueue(name), records)),
    );
  }

  async recheck(provider: string, id: string): Promise<void> {
    const message: ChargeMessage = { id, recheck: true };
    const record = new QueueRecord(message, { id: `${id}/recheck`, delay: RECHECK_DELAY_MS });
    await this.queue.enqueue(chargesQueue(provider), record);
  }

  async remove(provider: string, id: string): Promise<void> {
    await this.queue.cancel(chargesQueue(provider), id);
  }
}
