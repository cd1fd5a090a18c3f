export interface RecordOptions {
  /** A second message with this id is dropped while the queue remembers the id. */
  id?: string;
  /** A short digest of the content. The same id with another fingerprint is an `IdConflictError`. */
  fingerprint?: string;
  /** Milliseconds to wait, or the moment to wait for, on Redis's clock. */
  delay?: number | Date;
  /** Messages with one key run one at a time, in order. */
  orderKey?: string;
  headers?: Record<string, string>;
}

/** A payload together with the options of its delivery. */
export class QueueRecord<Data = unknown> {
  constructor(
    readonly data: Data,
    readonly options: RecordOptions = {},
  ) {}
}

export function asRecord(dataOrRecord: unknown): QueueRecord {
  return dataOrRecord instanceof QueueRecord ? dataOrRecord : new QueueRecord(dataOrRecord);
}
