import { Column, Entity, PrimaryGeneratedColumn } from 'typeorm';
import { QueueRecord, type RecordOptions } from '../record.js';
import { JsonText, toJson } from '../redis/json.js';

/**
 * The parts are text, and no nested JSON, since MySQL would reorder an object's keys and round its numbers.
 * A Buffer is in `base64` and any other payload in `json`.
 */
export interface StoredRecord {
  options: string;
  json?: string;
  base64?: string;
}

/** A message whose transaction has committed, until it is on its queue. */
@Entity('queue_outbox')
export class OutboxMessage {
  @PrimaryGeneratedColumn({ name: 'position', type: 'bigint' })
  position!: string;

  @Column({ name: 'queue', type: 'varchar', length: 300 })
  queue!: string;

  /** `json` is the one type that holds megabytes in MySQL, MariaDB and PostgreSQL alike. */
  @Column({ name: 'record', type: 'json' })
  record!: StoredRecord;

  /** About the size of `record`, by which the relay bounds what it reads at once. */
  @Column({ name: 'size', type: 'int' })
  size!: number;

  /** Why the queue refused the message for good. The relay passes over the row until this is null again. */
  @Column({ name: 'error', type: 'text', nullable: true })
  error!: string | null;
}

export function toRow(
  queue: string,
  { data, options }: QueueRecord,
): Pick<OutboxMessage, 'queue' | 'record' | 'size'> {
  // JSON has no Infinity, which `attempts` may be.
  const attempts = options.attempts && Math.min(options.attempts, Number.MAX_SAFE_INTEGER);
  const record: StoredRecord = { options: JSON.stringify({ ...options, attempts }) };
  if (data instanceof Uint8Array) record.base64 = Buffer.from(data).toString('base64');
  else record.json = String(toJson(data));
  return { queue, record, size: record.options.length + (record.json ?? record.base64!).length };
}

export function toRecord(stored: StoredRecord): QueueRecord {
  const options = JSON.parse(stored.options) as RecordOptions;
  if (typeof options.delay === 'string') options.delay = new Date(options.delay);
  const data = stored.json === undefined ? Buffer.from(stored.base64!, 'base64') : new JsonText(stored.json);
  return new QueueRecord(data, options);
}
