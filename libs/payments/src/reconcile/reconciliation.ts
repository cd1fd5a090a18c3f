import { setTimeout as sleep } from 'node:timers/promises';
import { type Database, type RedisQueueClient, UnprocessableError } from '#platform';
import { PAYMENT_REPAIRS_QUEUE, type ProviderReport } from '#topology';
import type { PaymentProvider } from '../model/provider.js';
import type { Difference, ListedRecord } from './differences.js';
import { RecordComparison, type RecordDifference } from './record-comparison.js';
import { findUnlisted } from './unlisted-rows.js';
import { UnreconciledLoss } from '../recovery/unreconciled-loss.entity.js';

const BATCH = 500;
/** The provider's clock may be a little behind, and a charge may reach it long after Paybelt accepted the payment. */
const MARGIN_MS = { before: 5 * 60_000, after: 24 * 3_600_000 };
const REPAIR_POLL_MS = 500;
const REPAIR_PATIENCE_MS = 15_000;

/** Compares one period with a provider's own list of charges and refunds. */
export class Reconciliation {
  /** How many of the provider's records in the period have been compared. */
  readonly compared = { charges: 0, refunds: 0 };
  /** A period of lost commits that is still to be reconciled. Until then, each new operation is looked up first. */
  unreconciled?: { from: Date; to: Date };
  private listed: RecordDifference[] = [];
  private unlisted: Difference[] = [];
  private mayLackRefund = false;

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
    this.mayLackRefund = comparison.mayLackRefund;
    const listing = { provider: provider.name, ...period, listedAt, listedUntil: wider.to, providerIds };
    this.unlisted = await findUnlisted(this.database, listing);
    await this.closeLosses();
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
    await this.closeLosses();
    return before - this.listed.length;
  }

  /** Once everything that the provider did in a lost period has its row, a resend finds its key taken. */
  private closeLosses(): Promise<void> {
    const { provider, period } = this;
    const isComplete = this.repairable().length === 0 && !this.mayLackRefund;
    return this.database.run(async (manager) => {
      const left: UnreconciledLoss[] = [];
      for (const loss of await manager.findBy(UnreconciledLoss, { provider: provider.name })) {
        const isCovered = period.from <= loss.starts_at && period.to >= loss.ends_at;
        if (isComplete && isCovered) await manager.remove(loss);
        else left.push(loss);
      }
      const from = new Date(Math.min(...left.map(({ starts_at }) => +starts_at)));
      const to = new Date(Math.max(...left.map(({ ends_at }) => +ends_at)));
      this.unreconciled = left.length > 0 ? { from, to } : undefined;
    });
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
