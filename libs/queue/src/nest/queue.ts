import { lastValueFrom, type Observable } from 'rxjs';
import type { Receipt } from '../engine/producer.js';
import type { Repeat } from '../engine/scheduler.js';
import { RemoteError } from '../errors.js';
import { QueueRecord, type RecordOptions } from '../record.js';
import type { Job } from '../redis/jobs.js';
import type { RedisQueueClient } from './client.js';
import type { DataOf, DataOrRecord, QueueDefinition, ResultOf } from './definition.js';

type JobOf<Definition> = Job<ResultOf<Definition>, DataOf<Definition>>;

/** What `@InjectQueue(emails)` injects, as `Queue<typeof emails>`: the client, bound to one queue. */
export class Queue<Definition extends QueueDefinition = QueueDefinition> {
  constructor(
    readonly client: RedisQueueClient,
    readonly name: string,
  ) {}

  /** Resolves once the message is durable. */
  enqueue(data: DataOf<Definition>, options?: RecordOptions): Promise<Receipt> {
    return this.client.enqueue(this.name, withOptions(data, options));
  }

  /** Takes all of the messages or none. */
  enqueueAll(items: DataOrRecord<DataOf<Definition>>[]): Promise<Receipt[]> {
    return this.client.enqueueAll(this.name, items);
  }

  /** Waits for the listener's result. An error is the answer, and is not retried. */
  async send(data: DataOf<Definition>, options?: RecordOptions): Promise<ResultOf<Definition>> {
    try {
      return await lastValueFrom(
        this.client.send<ResultOf<Definition>>(this.name, withOptions(data, options)),
      );
    } catch (error) {
      throw error instanceof Error ? error : new RemoteError(error);
    }
  }

  job(id: string): Promise<JobOf<Definition> | null> {
    return this.client.job(this.name, id);
  }

  /** The job now and after each change, until it ends. */
  watch(id: string): Observable<JobOf<Definition>> {
    return this.client.watch(this.name, id);
  }

  /** Resolves to the job's result, or rejects with its error. */
  waitFor(id: string, options?: { timeout?: number }): Promise<ResultOf<Definition>> {
    return this.client.waitFor(this.name, id, options);
  }

  cancel(id: string, options?: { cascade?: boolean }): Promise<boolean> {
    return this.client.cancel(this.name, id, options);
  }

  schedule(name: string, repeat: Repeat, data: DataOf<Definition>, options?: RecordOptions): Promise<void> {
    return this.client.schedule(this.name, name, repeat, withOptions(data, options));
  }

  unschedule(name: string): Promise<boolean> {
    return this.client.unschedule(this.name, name);
  }
}

function withOptions(data: unknown, options: RecordOptions | undefined): unknown {
  return options === undefined ? data : new QueueRecord(data, options);
}
