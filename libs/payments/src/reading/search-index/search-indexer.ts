import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { type BackgroundTask, BackgroundTasks, Database, exclusively, type PassResult } from '#platform';
import { PAYMENTS_PER_TRANSACTION } from '#topology';
import type { NewPayment } from '../../model/new-payment.js';
import type { Payment } from '../../model/payment.entity.js';
import { type PaymentHook, PaymentHooks, paymentIdSql } from '../../model/payment-hooks.js';
import { idsOfSegment, type SearchSegment, SEGMENT_SIZE, segmentOf } from './entities.js';
import { countChangesSql, writeSegment } from './segment-writer.js';

const DELAY_MS = 250;
const SEGMENT_TIMEOUT_MS = 60_000;

/** A batch is full only when more payments are waiting to be stored. */
const BUSY_AFTER_FULL_BATCH_MS = 500;
/** A search reads the rows of these from the table, so this bounds its time. */
const MOST_SEGMENTS_DEFERRED = 32;

/**
 * Adds each full segment of payments to the search index, some time after they were stored. An index on the table
 * would cost every insert a write for each word, and this costs a write for each bucket of 16,384 payments.
 * Searches read whatever is not indexed yet from the table, so they miss nothing meanwhile.
 *
 * While payments wait to be stored they come first, since no search finds them until they have their rows.
 */
@Injectable()
export class SearchIndexer implements PaymentHook {
  private readonly task: BackgroundTask;
  private busyUntil = 0;

  constructor(
    private readonly database: Database,
    hooks: PaymentHooks,
    tasks: BackgroundTasks,
  ) {
    this.task = tasks.add(
      'index payments for search',
      () => this.database.run((manager) => this.indexNextSegment(manager), { timeout: SEGMENT_TIMEOUT_MS }),
      { delayMs: DELAY_MS },
    );
    hooks.register(this);
  }

  /** A batch is smaller than a segment, so its first and its last row name all that it touches. */
  statements({ length }: readonly NewPayment[]): string[] {
    return [countChangesSql([0, length - 1].map((index) => `(${paymentIdSql(index)}) DIV ${SEGMENT_SIZE}`))];
  }

  afterCommit(payments: readonly NewPayment[]): void {
    // Payments with dates of their own are history, as in an import, which can wait for its index.
    const isBusy = payments.length >= PAYMENTS_PER_TRANSACTION && payments[0].accepted_at === undefined;
    if (isBusy) this.busyUntil = performance.now() + BUSY_AFTER_FULL_BATCH_MS;
    void this.task.wake();
  }

  /** Intake needs the newest segment's row, so the redaction's own transaction must not hold it. */
  async afterRedact({ payment_id }: Payment): Promise<boolean> {
    await this.database.query(countChangesSql([segmentOf(payment_id)]));
    void this.task.wake();
    return true;
  }

  /** One processor indexes at a time. */
  private async indexNextSegment(manager: EntityManager): Promise<PassResult> {
    const next = await nextSegment(manager);
    if (!next) return 'done';
    if (next.canWait && performance.now() < this.busyUntil) {
      void this.task.wake();
      return 'done';
    }
    const hasRun = await exclusively(manager, { name: 'search' }, async () => {
      const confirmed = await nextSegment(manager);
      if (confirmed) await writeSegment(manager, confirmed.segment);
    });
    return hasRun ? 'more' : 'blocked';
  }
}

/** Segments are indexed in their order, each once a later one has a payment. Those that have changed since come first. */
async function nextSegment(
  manager: EntityManager,
): Promise<{ segment: string; canWait: boolean } | undefined> {
  const [last] = await manager.query<SearchSegment[]>(
    'SELECT segment FROM payment_search_segments WHERE newest IS NOT NULL ORDER BY segment DESC LIMIT 1',
  );
  const [changed] = await manager.query<SearchSegment[]>(
    `SELECT segment FROM payment_search_segments WHERE changes > 0 AND segment <= ${last?.segment ?? 'NULL'} LIMIT 1`,
  );
  if (changed) return { segment: changed.segment, canWait: false };
  const [{ lowest, highest }] = await manager.query<{ lowest: string; highest: string | null }[]>(
    `SELECT MIN(payment_id) AS lowest, MAX(payment_id) AS highest FROM payments
     ${last ? `WHERE payment_id > ${idsOfSegment(last.segment)[1]}` : ''}`,
  );
  if (highest === null) return undefined;
  const segment = segmentOf(lowest);
  const behind = Number(segmentOf(highest)) - Number(segment);
  return behind > 0 ? { segment, canWait: behind < MOST_SEGMENTS_DEFERRED } : undefined;
}
