import { Injectable } from '@nestjs/common';
import { Clock } from '#platform';
import { PaymentActivity } from '../storage/payment-activity.js';
import { PaymentStore } from '../storage/payment-store.js';
import type { StoredBatch } from './import-queue.js';
import { decodeBatch } from './import-batch.js';

/** The processor's half of an import. */
@Injectable()
export class ImportWriter {
  constructor(
    private readonly store: PaymentStore,
    private readonly activity: PaymentActivity,
    private readonly clock: Clock,
  ) {}

  async write(batch: Buffer): Promise<StoredBatch> {
    const payments = decodeBatch(batch, this.clock.now());
    const { stored, repeated } = await this.store.insert(payments);
    this.activity.stored(stored);
    return { stored: stored.length, repeated: repeated.length };
  }
}
