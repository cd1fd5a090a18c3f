import { randomUUID } from 'node:crypto';
import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { QueueUnavailableError } from '../errors.js';
import { asRecord, QueueRecord } from '../record.js';
import type { RedisLink } from '../redis/link.js';

/** A link notices twice a second that a replica is still missing. */
const RECENTLY_MS = 2000;
const FIRST_PAUSE_MS = 4;
const LONGEST_PAUSE_MS = 50;
const STALL_REMEMBERED_MS = 5000;
const STALLED = 'A Redis replica is missing, and no listener finished with the message in time';

type Lookup = (queue: string, id: string) => Promise<{ state: string } | null | undefined>;

/**
 * A replica that is away can come back and be promoted without the newest messages, and no client can prevent
 * that. So while one is missing, Redis alone does not count as safe: an enqueue to one of the chosen queues
 * resolves only once a listener has finished with the message, as by storing it in a database.
 */
export class ListenerConfirmation {
  private readonly queues: Set<string>;
  private stalledAt = -Infinity;

  constructor(
    private readonly link: RedisLink,
    private readonly lookup: Lookup,
    queues: string[] = [],
  ) {
    const { topology, waitsForReplicas } = link.address;
    this.queues = new Set(topology !== 'single' && waitsForReplicas ? queues : []);
  }

  covers(queue: string): boolean {
    return this.queues.has(queue);
  }

  async enqueue<Receipt extends { id: string }>(
    queue: string,
    dataOrRecords: unknown[],
    push: (dataOrRecords: unknown[]) => Promise<Receipt[]>,
  ): Promise<Receipt[]> {
    const startedAt = performance.now();
    const receipts = await push(this.isReplicaMissing ? dataOrRecords.map(withId) : dataOrRecords);
    if (this.link.replicaMissingAt >= startedAt) {
      const ids = receipts.map(({ id }) => id);
      await this.untilFinished(queue, ids, startedAt + this.link.timeout);
    }
    return receipts;
  }

  /** Throws while enqueues fail for want of a listener, so that a health check does not pass meanwhile. */
  check(): void {
    if (this.isReplicaMissing && performance.now() - this.stalledAt < STALL_REMEMBERED_MS) {
      throw new QueueUnavailableError(STALLED);
    }
  }

  private get isReplicaMissing(): boolean {
    return performance.now() - this.link.replicaMissingAt < RECENTLY_MS;
  }

  private async untilFinished(queue: string, ids: string[], deadline: number): Promise<void> {
    let unfinished = ids;
    for (let pause = FIRST_PAUSE_MS; unfinished.length > 0; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      if (performance.now() + pause > deadline) {
        this.stalledAt = performance.now();
        throw new QueueUnavailableError(STALLED);
      }
      await sleep(pause);
      // Messages finish roughly in order, so the others are not worth asking about before the last is done.
      if (!(await this.isFinished(queue, unfinished.at(-1)!))) continue;
      const others = unfinished.slice(0, -1);
      const areFinished = await Promise.all(others.map((id) => this.isFinished(queue, id)));
      unfinished = others.filter((_, index) => !areFinished[index]);
    }
    this.stalledAt = -Infinity;
  }

  private async isFinished(queue: string, id: string): Promise<boolean> {
    const job = await this.lookup(queue, id);
    if (!job || job.state === 'canceled')
      throw new QueueUnavailableError('A Redis replica is missing, and the message cannot be traced');
    return job.state === 'done' || job.state === 'dead';
  }
}

/** Only a message with an id of the producer's can be looked up. */
function withId(dataOrRecord: unknown): QueueRecord {
  const record = asRecord(dataOrRecord);
  return record.options.id ? record : new QueueRecord(record.data, { ...record.options, id: randomUUID() });
}
