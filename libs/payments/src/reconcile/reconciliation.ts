import { setTimeout as sleep } from 'node:timers/promises';
import { IsNull, LessThanOrEqual, MoreThanOrEqual, Not } from 'typeorm';
import { type Clock, type Database, type RedisQueueClient, UnprocessableError } from '#platform';
import { PAYMENT_REPAIRS_QUEUE, type ProviderReport } from '#topology';
import type { ListedPeriod, PaymentProvider } from '../model/provider.js';
import type { Difference, ListedRecord } from './differences.js';
import { RecordComparison, type RecordDifference } from './record-comparison.js';
import { findUnlisted } from './unlisted-rows.js';
import { SuspectPeriod } from '../recovery/suspect-period.entity.js';
import { DailyRun } from './daily-run.entity.js';
import { timeToCover } from './time-to-compare.js';

const BATCH = 500;
/** The provider's clock may be a little behind, and a charge may reach it long after Paybelt accepted the payment. */
const MARGIN_MS = { before: 5 * 60_000, after: 24 * 3_600_000 };
const REPAIR_POLL_MS = 200;
const END_OF_TIME = new Date(8.64e15);
const REPAIR_PATIENCE_MS = 15_000;

export interface ReconciliationOptions {
  /** Counts a charge that was made outside Paybelt as one that `repair` can add. */
  adopt?: boolean;
  clock?: Pick<Clock, 'now'>;
  signal?: AbortSignal;
}

/** Compares one period with a provider's own list of charges and refunds. */
export class Reconciliation {
  /** How many of the provider's records in the period have been compared. */
  readonly compared = { charges: 0, refunds: 0, disputes: 0 };
  /** The time that a comparison has to cover, in order to close the provider's open suspect periods. */
  unreconciled?: ListedPeriod;
  /** The provider's list may lack whatever happened after this. */
  completeUntil = new Date(0);
  private listed: RecordDifference[] = [];
  private unlisted: Difference[] = [];
  private mayLackRefund = false;
  private readonly signal: AbortSignal;

  constructor(
    private readonly database: Database,
    private readonly provider: PaymentProvider,
    private readonly period: ListedPeriod,
    private readonly options: ReconciliationOptions = {},
  ) {
    this.signal = options.signal ?? new AbortController().signal;
  }

  get differences(): Difference[] {
    return [...this.listed.map(({ difference }) => difference), ...this.unlisted];
  }

  /** For a list that lags. */
  limitTo(time: Date): void {
    if (time < this.completeUntil) this.completeUntil = time;
  }

  async compare(): Promise<void> {
    const { provider, period, signal } = this;
    if (!provider.list)
      throw new UnprocessableError(`The provider ${provider.name} has no list(), so it cannot be reconciled`);
    const { adopt, clock = Date } = this.options;
    const listedAt = (this.completeUntil = new Date(clock.now()));
    const reportCompleteUntil = (time: Date): void => this.limitTo(time);
    const wider = {
      from: new Date(+period.from - MARGIN_MS.before),
      to: new Date(+period.to + MARGIN_MS.after),
    };
    const comparison = new RecordComparison(provider.name, listedAt, adopt);
    const providerIds = new Set<string>();
    const batch: ListedRecord[] = [];
    for await (const record of provider.list(wider, { signal, reportCompleteUntil })) {
      // A list that is read page by page can show a record twice.
      if (providerIds.has(record.providerId)) continue;
      providerIds.add(record.providerId);
      const createdAt = new Date(record.createdAt ?? period.from);
      if (createdAt < period.from || createdAt >= period.to) continue;
      this.compared[`${record.kind}s`]++;
      if (batch.push(record) === BATCH) await this.addAll(comparison, batch.splice(0));
    }
    await this.addAll(comparison, batch);
    this.listed = comparison.finish();
    this.mayLackRefund = comparison.mayLackRefund;
    const listing = {
      provider: provider.name,
      ...period,
      listedAt: this.completeUntil,
      listedUntil: wider.to,
      providerIds,
    };
    this.unlisted = await findUnlisted(this.database, listing);
    await this.recordOutcome();
  }

  /** Has the processors apply the provider's records, and waits while they make progress. Resolves to how many differences went. */
  async repair(queue: RedisQueueClient, { only }: { only?: ListedRecord['kind'] } = {}): Promise<number> {
    const before = this.listed.length;
    const isWanted = ({ difference: { repairable, problem, kind } }: RecordDifference): boolean =>
      repairable && (!only || (kind === only && problem === 'differs'));
    let left = this.listed.filter(isWanted);
    const others = this.listed.filter((each) => !isWanted(each));
    const provider = this.provider.name;
    for (let at = 0; at < left.length; at += BATCH) {
      const reports: ProviderReport[] = [];
      for (const each of left.slice(at, at + BATCH))
        reports.push({ type: 'report', provider, record: await this.recordToApply(each) });
      await queue.enqueueAll(PAYMENT_REPAIRS_QUEUE, reports);
    }
    let progressAt = performance.now();
    while (left.length > 0 && performance.now() - progressAt < REPAIR_PATIENCE_MS) {
      await sleep(REPAIR_POLL_MS, undefined, { signal: this.signal });
      const comparison = new RecordComparison(provider, END_OF_TIME);
      await this.addAll(
        comparison,
        left.map(({ record }) => record),
      );
      const found = comparison.finish();
      others.push(...found.filter((each) => !isWanted(each)));
      if (found.filter(isWanted).length < left.length) progressAt = performance.now();
      left = found.filter(isWanted);
      this.listed = [...others, ...left];
    }
    await this.recordOutcome();
    return before - this.listed.length;
  }

  /** A payment must come back with its `order_ref`, or its order would admit another one. */
  private async recordToApply({ record, difference }: RecordDifference): Promise<ListedRecord> {
    if (record.kind !== 'charge' || difference.problem !== 'missing_in_paybelt') return record;
    const found = await this.provider.findSentWith?.(record, { signal: this.signal });
    return { ...record, sentWith: { ...record.sentWith, ...found } };
  }

  /**
   * Once everything that the provider did in a suspect period has its row, a resend finds its key taken, and the
   * period can be closed. A day that differed before leaves the status once it agrees.
   */
  private recordOutcome(): Promise<void> {
    const { period, completeUntil } = this;
    const provider = this.provider.name;
    const isComplete = !this.listed.some(({ difference }) => difference.repairable) && !this.mayLackRefund;
    return this.database.run(async (manager) => {
      const left: ListedPeriod[] = [];
      for (const suspect of await manager.findBy(SuspectPeriod, { provider, closed_at: IsNull() })) {
        const { from, to } = timeToCover(suspect);
        const isCovered = period.from <= from && period.to >= to && completeUntil > suspect.opened_at;
        const closed_at = new Date((this.options.clock ?? Date).now());
        if (isComplete && isCovered) await manager.update(SuspectPeriod, { id: suspect.id }, { closed_at });
        else left.push({ from, to });
      }
      const from = new Date(Math.min(...left.map((each) => +each.from)));
      const to = new Date(Math.max(...left.map((each) => +each.to)));
      this.unreconciled = left.length > 0 ? { from, to } : undefined;

      if (this.differences.length > 0) return;
      const days = { provider, starts_at: MoreThanOrEqual(period.from), ends_at: LessThanOrEqual(period.to) };
      await manager.update(DailyRun, { ...days, differences: Not(0) }, { differences: 0 });
    });
  }

  private async addAll(comparison: RecordComparison, records: ListedRecord[]): Promise<void> {
    for (let at = 0; at < records.length; at += BATCH) {
      await this.database.run((manager) => comparison.add(manager, records.slice(at, at + BATCH)));
    }
  }
}
