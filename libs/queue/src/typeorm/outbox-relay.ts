import { performance } from 'node:perf_hooks';
import { Logger } from '@nestjs/common';
import { Sleeper } from '../engine/sleeper.js';
import { asError, IdConflictError, MessageTooLargeError } from '../errors.js';
import type { RedisQueueClient } from '../nest/client.js';
import type { OutboxLock } from './outbox-lock.js';
import { type StoredRecord, toRecord } from './outbox-message.js';
import type { OutboxRow, OutboxTable } from './outbox-table.js';

/** These say what is wrong with one message, so trying again cannot help. */
const FAULTS_OF_A_MESSAGE = [MessageTooLargeError, IdConflictError, TypeError, RangeError, SyntaxError];
const FIRST_WAIT_FOR_LOCK_MS = 2;

/** Moves committed rows to their queues, in the order of their positions, and deletes each once it is durable there. */
export class OutboxRelay {
  private readonly logger = new Logger('Outbox');
  private readonly sleeper = new Sleeper();
  /** Queues that could not take messages, with the time at which to try again. The others go on meanwhile. */
  private readonly restingUntil = new Map<string, number>();
  /** What was last logged about each queue, and under '' about the rest, so that an outage is logged once. */
  private readonly failures = new Map<string, string>();
  private isWoken = false;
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
    if (!this.failures.has('')) this.sleeper.wake();
  }

  /** Relays one more batch if a commit is waiting. What is left stays for another replica, or the next start. */
  async stop(): Promise<void> {
    this.isStopping = true;
    this.sleeper.wake();
    await this.running;
  }

  private async run(): Promise<void> {
    for (let lockWait = FIRST_WAIT_FOR_LOCK_MS, isLast = false; !isLast;) {
      isLast = this.isStopping;
      let pause = this.pollInterval;
      try {
        const hasWork = this.isWoken || (!isLast && (await this.table.hasRows(this.resting())));
        if (hasWork && !(await this.relayUnderLock())) {
          // The holder may have read for the last time just before our commit.
          pause = Math.min((lockWait *= 2), pause);
        } else {
          lockWait = FIRST_WAIT_FOR_LOCK_MS;
          if (this.isWoken) pause = 0;
        }
        this.failures.delete('');
      } catch (error) {
        this.report('', 'Messages wait in the outbox', error);
      }
      if (pause > 0 && !this.isStopping) await this.sleeper.sleep(pause);
    }
  }

  /** False if another relay has the lock. */
  private async relayUnderLock(): Promise<boolean> {
    let hasMore: boolean;
    do {
      this.isWoken = false;
      if (!(await this.lock.take())) return false;
      hasMore = await this.relayBatch();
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
          this.restingUntil.set(queue, performance.now() + this.pollInterval);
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
