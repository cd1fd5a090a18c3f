import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { type EntityManager, IsNull, Not } from 'typeorm';
import { Database } from '#platform';
import { PaymentHooks } from '../../storage/payment-hooks.js';
import { BackgroundLoop, type PassResult } from '../../background-loop.js';
import { exclusively } from '../exclusively.js';
import { SearchSegment } from './entities.js';
import { idsOfSegment } from './search-index.js';
import { markForReindex, segmentOf, writeSegment } from './segment-writer.js';

const DELAY_MS = 250;
const SEGMENT_TIMEOUT_MS = 60_000;

/**
 * Adds each full segment of payments to the search index, some time after they were stored. An index on the table
 * would cost every insert a write for each word, and this costs a write for each bucket of 16,384 payments.
 * Searches read whatever is not indexed yet from the table, so they miss nothing meanwhile.
 */
@Injectable()
export class SearchIndexer implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly loop = new BackgroundLoop(
    SearchIndexer.name,
    () => this.database.run(indexNextSegment, { timeout: SEGMENT_TIMEOUT_MS }),
    { delayMs: DELAY_MS },
  );

  constructor(
    private readonly database: Database,
    hooks: PaymentHooks,
  ) {
    hooks.register({
      statementsBefore: ['SELECT id FROM payment_search_barrier LOCK IN SHARE MODE'],
      afterCommit: () => void this.loop.wake(),
      redact: async (manager, { payment_id }) => {
        await markForReindex(manager, payment_id);
        void this.loop.wake();
      },
    });
  }

  onApplicationBootstrap(): void {
    this.loop.start();
  }

  onModuleDestroy(): void {
    this.loop.stop();
  }
}

/** One replica indexes at a time. */
async function indexNextSegment(manager: EntityManager): Promise<PassResult> {
  if ((await nextSegment(manager)) === undefined) return 'done';
  const hasRun = await exclusively(manager, { name: 'search' }, async () => {
    const segment = await nextSegment(manager);
    if (segment !== undefined) await writeSegment(manager, segment);
  });
  return hasRun ? 'more' : 'blocked';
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
