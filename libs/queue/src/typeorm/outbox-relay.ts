import { performance } from 'node:perf_hooks';
import { Logger } from '@nestjs/common';
import { backoffDelay } from '../engine/backoff.js';
import { Sleeper } from '../engine/sleeper.js';
import { asError, IdConflictError, MessageTooLargeError } from '../errors.js';
import type { RedisQueueClient } from '../nest/client.js';
import type { OutboxLock } from './outbox-lock.js';
import { type StoredRecord, toRecord } from './outbox-message.js';
import type { OutboxRow, OutboxTable } from './outbox-table.js';

/** These say what is wrong with one message, so trying again cannot help. */
const FAULTS_OF_A_MESSAGE = [MessageTooLargeError, IdConflictError, TypeError, RangeError, SyntaxError];
/** Rows that are known to wait are tried again at this pace, however long `pollInterval` is. */
const WAIT_FOR_LOCK = { first: 4, max: 100 };
const WAIT_AFTER_FAILURE = { first: 20, max: 1000 };
const QUEUE_REST_MS = 1000;

/** Moves committed rows to their queues, in the order of their positions, and deletes each once it is durable there. */
export class OutboxRelay {
  private readonly logger = new Logger('Outbox');
  private readonly sleeper = new Sleeper();
  /** Queues that could not take messages, with the time at which to try again. The others go on meanwhile. */
  private readonly restingUntil = new Map<string, number>();
  /** What was last logged about each queue, and under '' about the rest, so that an outage is logged once. */
  private readonly failures = new Map<string, string>();
  /** A transaction with messages has committed, and no read under the lock has begun since. */
  private isWoken = false;
  /** How many passes have found the lock taken since the last commit, and how many in a row have failed. */
  private lockedPasses = 0;
  private failedPasses = 0;
  private isStopping = false;
  private running?: Promise<void>;

  constructor(
    private readonly client: RedisQueueClient,
    private readonly table: OutboxTable,
    private readonly lock: OutboxLock,
    private readonly pollInterval: number,
  ) {}

  start(): void {
    this.running ??= this.run();
  }

  /** Says that a transaction with messages has committed. */
  wake(): void {
    this.isWoken = true;
    this.lockedPasses = 0;
    if (this.failedPasses === 0) this.sleeper.wake();
  }

  /** Relays one more batch if a commit is waiting. What is left stays for another replica, or the next start. */
  async stop(): Promise<void> {
    this.isStopping = true;
    this.sleeper.wake();
    await this.running;
  }

  private async run(): Promise<void> {
    for (let isLast = false; !isLast;) {
      isLast = this.isStopping;
      const pause = Math.min(await this.pass(), this.pollInterval);
      if (pause > 0 && !this.isStopping) await this.sleeper.sleep(pause);
    }
  }

  /** Resolves to how soon another pass is needed, which is Infinity only if no row is known to wait. */
  private async pass(): Promise<number> {
    try {
      const hasWork = this.isWoken || (!this.isStopping && (await this.table.hasRows(this.resting())));
      const isLocked = hasWork && !(await this.relayUnderLock());
      this.failedPasses = 0;
      this.failures.delete('');
      // The lock's holder may have read for the last time just before our commit, so our rows are still ours to relay.
      if (isLocked) return backoffDelay(++this.lockedPasses, WAIT_FOR_LOCK);
      return this.isWoken ? 0 : Math.min(...this.restingUntil.values()) - performance.now();
    } catch (error) {
      this.report('', 'Messages wait in the outbox', error);
      return backoffDelay(++this.failedPasses, WAIT_AFTER_FAILURE);
    }
  }

  /** False if another relay has the lock. */
  private async relayUnderLock(): Promise<boolean> {
    let hasMore: boolean;
    do {
      if (!(await this.lock.take())) return false;
      this.isWoken = false;
      hasMore = await this.relayBatch().catch(async (error: unknown) => {
        // Another replica may be able to do what this one cannot.
        await this.lock.release().catch(() => undefined);
        throw error;
      });
    } while ((hasMore || this.isWoken) && !this.isStopping);
    await this.lock.release();
    return true;
  }

  private async relayBatch(): Promise<boolean> {
    const { rows, hasMore } = await this.table.read(this.resting());
    const byQueue = new Map<string, OutboxRow[]>();
    for (const row of rows) {
      if (!byQueue.has(row.queue)) byQueue.set(row.queue, []);
      byQueue.get(row.queue)!.push(row);
    }
    const relayed: OutboxRow[] = [];
    await Promise.all(
      [...byQueue].map(async ([queue, ofQueue]) => {
        try {
          await this.push(queue, ofQueue, relayed);
          this.failures.delete(queue);
        } catch (error) {
          this.restingUntil.set(queue, performance.now() + Math.min(QUEUE_REST_MS, this.pollInterval));
          this.report(queue, `Messages for "${queue}" wait in the outbox`, error);
        }
      }),
    );
    await this.table.delete(relayed);
    return hasMore;
  }

  /** A queue takes all of the rows or none, so a refused batch is halved until the row at fault is alone. */
  private async push(queue: string, rows: OutboxRow[], relayed: OutboxRow[]): Promise<void> {
    try {
      const stored = rows.map(({ record }) =>
        typeof record === 'string' ? (JSON.parse(record) as StoredRecord) : record,
      );
      await this.client.enqueuePrepared(queue, stored.map(toRecord));
      relayed.push(...rows);
    } catch (error) {
      if (!FAULTS_OF_A_MESSAGE.some((fault) => error instanceof fault)) throw error;
      if (rows.length > 1) {
        await this.push(queue, rows.slice(0, rows.length >> 1), relayed);
        return this.push(queue, rows.slice(rows.length >> 1), relayed);
      }
      const { name, message } = error as Error;
      await this.table.setAside(rows[0], `${name}: ${message}`);
      this.logger.error(
        `Row ${rows[0].position} of the outbox was set aside, as "${queue}" refuses it (${name})`,
      );
    }
  }

  private resting(): string[] {
    for (const [queue, until] of this.restingUntil)
      if (until <= performance.now()) this.restingUntil.delete(queue);
    return [...this.restingUntil.keys()];
  }

  /** The relay's statements hold no payload, so their errors quote none. */
  private report(subject: string, text: string, error: unknown): void {
    const { name, message } = asError(error);
    if (this.failures.get(subject) !== name) this.logger.error(`${text}: ${message}`);
    this.failures.set(subject, name);
  }
}
