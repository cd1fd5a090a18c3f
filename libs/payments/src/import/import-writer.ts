import { Injectable } from '@nestjs/common';
import { PaymentActivity } from '../storage/payment-activity.js';
import { PaymentStore } from '../storage/payment-store.js';
import type { StoredBatch } from './import-queue.js';
import { decodeBatch } from './imported-payment.js';

/** The processor's half of an import. */
@Injectable()
export class ImportWriter {
  constructor(
    private readonly store: PaymentStore,
    private readonly activity: PaymentActivity,
  ) {}

  async write(batch: Buffer): Promise<StoredBatch> {
    const payments = decodeBatch(batch, new Date(Math.floor(Date.now() / 1000) * 1000));
    const { stored, repeated } = await this.store.insert(payments);
    this.activity.stored(stored);
    return { stored: stored.length, repeated: repeated.length };
  }
}
