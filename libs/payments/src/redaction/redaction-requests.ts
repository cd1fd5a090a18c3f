import { Injectable } from '@nestjs/common';
import { RedisQueueClient } from '#platform';
import { type RedactionRequest, REDACTIONS_QUEUE } from '#topology';
import type { PaymentView } from '../model/payment-view.js';
import { ChangeWaiter } from '../events/change-waiter.js';
import { type FoundPayment, PaymentFinder } from '../reading/payment-finder.js';

/** The gateway's half of redaction. */
@Injectable()
export class RedactionRequests {
  constructor(
    private readonly queue: RedisQueueClient,
    private readonly finder: PaymentFinder,
    private readonly waiter: ChangeWaiter,
  ) {}

  /** Resolves to the redacted payment, or to undefined if a processor has not done it within `waitMs`. */
  async request({ id }: FoundPayment, waitMs: number): Promise<PaymentView | undefined> {
    await this.queue.enqueue(REDACTIONS_QUEUE, { id } satisfies RedactionRequest);
    return this.waiter.until(
      id,
      waitMs,
      () => this.finder.findStored(id),
      ({ redacted_at }) => redacted_at !== null,
    );
  }
}
