import { Injectable } from '@nestjs/common';
import { PaybeltError } from '#platform';
import { decodePayment } from '../intake/payment-codec.js';
import { PaymentActivity } from '../payment-activity.js';
import { toNewPayment } from '../storage/new-payment.js';
import { PaymentStore } from '../storage/payment-store.js';
import type { ImportBatch, StoredBatch } from './import-queue.js';

/** The processor's half of an import. */
@Injectable()
export class ImportWriter {
  constructor(
    private readonly store: PaymentStore,
    private readonly activity: PaymentActivity,
  ) {}

  async write(batch: ImportBatch): Promise<StoredBatch> {
    const now = Date.now();
    const payments = batch.map(([id, message]) => {
      const payment = decodePayment(message);
      if (!payment) throw new PaybeltError('A processor is older than the gateway');
      return toNewPayment(payment, id, now);
    });
    const { stored, repeated } = await this.store.insert(payments);
    this.activity.stored(stored);
    return { stored: stored.length, repeated: repeated.length };
  }
}
