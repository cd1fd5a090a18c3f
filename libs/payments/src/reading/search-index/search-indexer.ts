import { Injectable, Logger, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { type EntityManager, IsNull, Not } from 'typeorm';
import { Database, DependencyDownError } from '#platform';
import { PaymentHooks } from '../../storage/payment-hooks.js';
import { SearchSegment } from './entities.js';
import { idsOfSegment } from './search-index.js';
import { markForReindex, segmentOf, writeSegment } from './segment-writer.js';

const LOCK = `CONCAT('paybelt-search:', LEFT(SHA2(DATABASE(), 256), 40))`;
const DELAY_MS = 250;
const RETRY_MS = 5000;
const SEGMENT_TIMEOUT_MS = 60_000;

/**
 * Adds each full segment of payments to the search index, some time after they were stored. An index on the table
 * would cost every insert a write for each word, and this costs a write for each bucket of 16,384 payments.
 * Searches read whatever is not indexed yet from the table, so they miss nothing meanwhile.
 */
@Injectable()
export class SearchIndexer implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly logger = new Logger(SearchIndexer.name);
  private timer?: NodeJS.Timeout;
  private isRunning = false;
  private isWanted = false;
  private isStopped = false;

  constructor(
    private readonly database: Database,
    hooks: PaymentHooks,
  ) {
    hooks.register({
      statementsBefore: ['SELECT id FROM payment_search_barrier LOCK IN SHARE MODE'],
      afterCommit: () => this.wake(),
      redact: async (manager, { payment_id }) => {
        await markForReindex(manager, payment_id);
        this.wake();
      },
    });
  }

  onApplicationBootstrap(): void {
    this.wake();
  }

  onModuleDestroy(): void {
    this.isStopped = true;
    clearTimeout(this.timer);
  }

  /** Has the indexer look for work soon. It does not poll, so an idle system makes no query. */
  private wake(delayMs = DELAY_MS): void {
    this.isWanted = true;
    if (this.timer || this.isRunning || this.isStopped) return;
    this.timer = setTimeout(() => void this.run(), delayMs).unref();
  }

  private async run(): Promise<void> {
    [this.timer, this.isWanted, this.isRunning] = [undefined, false, true];
    let step: Step = 'blocked';
    try {
      step = await this.database.run(indexNextSegment, { timeout: SEGMENT_TIMEOUT_MS });
    } catch (error) {
      if (!(error instanceof DependencyDownError)) this.logger.error('Indexing for search failed', { error });
    }
    this.isRunning = false;
    if (step !== 'done') this.wake(step === 'blocked' ? RETRY_MS : 0);
    else if (this.isWanted) this.wake();
  }
}

type Step = 'indexed' | 'done' | 'blocked';

/** One replica indexes at a time. */
async function indexNextSegment(manager: EntityManager): Promise<Step> {
  if ((await nextSegment(manager)) === undefined) return 'done';
  const [{ locked }] = await manager.query<{ locked: unknown }[]>(`SELECT GET_LOCK(${LOCK}, 0) AS locked`);
  if (Number(locked) !== 1) return 'blocked';
  const segment = await nextSegment(manager);
  if (segment !== undefined) await writeSegment(manager, segment);
  await manager.query(`DO RELEASE_LOCK(${LOCK})`);
  return 'indexed';
}

/** Segments are indexed in their order, each once a later one has a payment. Those with an erasure come first. */
async function nextSegment(manager: EntityManager): Promise<string | undefined> {
  // The lock waits for an erasure that has woken the indexer and is still to commit.
  const [stale] = await manager.query<SearchSegment[]>(
    'SELECT segment FROM payment_search_segments WHERE erasures > 0 AND newest IS NOT NULL LIMIT 1 LOCK IN SHARE MODE',
  );
  if (stale) return stale.segment;
  const last = await manager.findOne(SearchSegment, {
    where: { newest: Not(IsNull()) },
    order: { segment: 'DESC' },
  });
  const [{ lowest, highest }] = await manager.query<{ lowest: string; highest: string | null }[]>(
    `SELECT MIN(payment_id) AS lowest, MAX(payment_id) AS highest FROM payments
     ${last ? `WHERE payment_id > ${idsOfSegment(last.segment)[1]}` : ''}`,
  );
  return highest !== null && segmentOf(lowest) !== segmentOf(highest) ? segmentOf(lowest) : undefined;
}
