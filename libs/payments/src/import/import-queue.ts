import { defineQueue } from '#queue';
import type { PaymentMessage } from '#topology';

export type ImportBatch = [id: string, payment: PaymentMessage][];

export interface StoredBatch {
  stored: number;
  repeated: number;
}

/** Takes requests to store rows of a file. It is a queue of its own, so that no live payment waits behind them. */
export const IMPORTS_QUEUE = defineQueue<ImportBatch, StoredBatch>('payment-imports');
