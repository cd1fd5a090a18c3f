import { setTimeout as sleep } from 'node:timers/promises';
import { type Database, type RedisQueueClient, UnprocessableError } from '#platform';
import { PAYMENT_REPAIRS_QUEUE, type ProviderReport } from '#topology';
import type { PaymentProvider } from '../providers/provider.js';
import type { Difference, ListedRecord } from './differences.js';
import { RecordComparison, type RecordDifference } from './record-comparison.js';
import { findUnlisted } from './unlisted-rows.js';

const BATCH = 500;
/** The provider's clock may be a little behind, and a charge may reach it long after Paybelt accepted the payment. */
const MARGIN_MS = { before: 5 * 60_000, after: 24 * 3_600_000 };
const REPAIR_POLL_MS = 500;
const REPAIR_PATIENCE_MS = 15_000;

/** Compares one period with a provider's own list of charges and refunds. */
export class Reconciliation {
  /** How many of the provider's records in the period have been compared. */
  readonly compared = { charges: 0, refunds: 0 };
  private listed: RecordDifference[] = [];
  private unlisted: Difference[] = [];

  constructor(
    private readonly database: Database,
    private readonly provider: PaymentProvider,
    /** From `from` until before `to`. */
    private readonly period: { from: Date; to: Date },
  ) {}

  get differences(): Difference[] {
    return [...this.listed.map(({ difference }) => difference), ...this.unlisted];
  }

  async compare(): Promise<void> {
    const { provider, period } = this;
    if (!provider.list)
      throw new UnprocessableError(`The provider ${provider.name} has no list(), so it cannot be reconciled`);
    const listedAt = new Date();
    const wider = {
      from: new Date(+period.from - MARGIN_MS.before),
      to: new Date(+period.to + MARGIN_MS.after),
    };
    const comparison = new RecordComparison(provider.name, listedAt);
    const providerIds = new Set<string>();
    const batch: ListedRecord[] = [];
    for await (const record of provider.list(wider, { signal: new AbortController().signal })) {
      // A list that is read page by page can show a record twice.
      if (record.kind === 'dispute' || providerIds.has(record.providerId)) continue;
      providerIds.add(record.providerId);
      const createdAt = new Date(record.createdAt ?? period.from);
      if (createdAt < period.from || createdAt >= period.to) continue;
      this.compared[`${record.kind}s`]++;
      if (batch.push(record) === BATCH) await this.addAll(comparison, batch.splice(0));
    }
    await this.addAll(comparison, batch);
    this.listed = comparison.finish();
    const listing = { provider: provider.name, ...period, listedAt, listedUntil: wider.to, providerIds };
    this.unlisted = await findUnlisted(this.database, listing);
  }

  /** Has the processors apply the provider's records, and waits while they make progress. Resolves to how many differences went. */
  async repair(queue: RedisQueueClient): Promise<number> {
    const before = this.listed.length;
    const reports = this.repairable().map(({ record }): ProviderReport => ({
      type: 'report',
      provider: this.provider.name,
      record,
    }));
    for (let at = 0; at < reports.length; at += BATCH) {
      await queue.enqueueAll(PAYMENT_REPAIRS_QUEUE, reports.slice(at, at + BATCH));
    }
    for (
      let progressAt = Date.now();
      this.repairable().length > 0 && Date.now() - progressAt < REPAIR_PATIENCE_MS;
    ) {
      await sleep(REPAIR_POLL_MS);
      const left = this.repairable();
      const comparison = new RecordComparison(this.provider.name, new Date(8.64e15));
      await this.addAll(
        comparison,
        left.map(({ record }) => record),
      );
      this.listed = [
        ...this.listed.filter(({ difference }) => !difference.repairable),
        ...comparison.finish(),
      ];
      if (this.repairable().length < left.length) progressAt = Date.now();
    }
    return before - this.listed.length;
  }

  private repairable(): RecordDifference[] {
    return this.listed.filter(({ difference }) => difference.repairable);
  }

  private async addAll(comparison: RecordComparison, records: ListedRecord[]): Promise<void> {
    for (let at = 0; at < records.length; at += BATCH) {
      await this.database.run((manager) => comparison.add(manager, records.slice(at, at + BATCH)));
    }
  }
}
