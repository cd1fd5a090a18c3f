import { defineQueue } from '#queue';

export interface StoredBatch {
  stored: number;
  repeated: number;
}

/** Takes requests to store rows, as `encodeRow` writes them. It is a queue of its own, so that no live payment waits behind them. */
export const IMPORTS_QUEUE = defineQueue<Buffer, StoredBatch>('payment-imports');
