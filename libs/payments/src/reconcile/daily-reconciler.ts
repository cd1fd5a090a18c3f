import { Injectable, Logger } from '@nestjs/common';
import { LessThanOrEqual } from 'typeorm';
import {
  BackgroundTasks,
  Clock,
  Database,
  DependencyDownError,
  exclusively,
  RedisQueueClient,
} from '#platform';
import { ProviderBooks } from '../books/index.js';
import type { PaymentProvider } from '../model/provider.js';
import { Providers } from '../providers/providers.js';
import { DailyRun } from './daily-run.entity.js';
import { LONGEST_RECONCILIATION_MS, Reconciliation } from './reconciliation.js';

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const LOOK_EVERY_MS = 60_000;
/** A day with a difference is compared again, and shown in the status, for this long. */
const FOLLOW_MS = 7 * DAY_MS;

/** Compares each UTC day with each provider's list, an hour after its end. It takes over disputes, fees and payouts. */
@Injectable()
export class DailyReconciler {
  private readonly logger = new Logger('Reconciliation');

  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
    private readonly providers: Providers,
    private readonly books: ProviderBooks,
    private readonly clock: Clock,
    tasks: BackgroundTasks,
  ) {
    if (!providers.all.some(({ list }) => list)) return;
    tasks.add('reconcile each day', (signal) => this.reconcileDue(signal), { everyMs: LOOK_EVERY_MS });
  }

  private async reconcileDue(signal: AbortSignal): Promise<void> {
    const reconcileAll = async (): Promise<void> => {
      for (const provider of this.providers.all.filter(({ list }) => list)) {
        await this.planUntilToday(provider.name);
        const where = { provider: provider.name, due_at: LessThanOrEqual(this.clock.date()) };
        const due = await this.database.run((manager) => manager.findBy(DailyRun, where));
        for (const run of due) if (!signal.aborted) await this.reconcile(provider, run, signal);
      }
    };
    await this.database.run((manager) => exclusively(manager, { name: 'daily-runs' }, reconcileAll), {
      timeout: LONGEST_RECONCILIATION_MS,
    });
  }

  /** Days on which no processor ran become one period. */
  private planUntilToday(provider: string): Promise<void> {
    const today = this.clock.now() - (this.clock.now() % DAY_MS);
    return this.database.run(async (manager) => {
      const last = await manager.findOne(DailyRun, { where: { provider }, order: { starts_at: 'DESC' } });
      const starts = [...(last && +last.ends_at < today ? [+last.ends_at] : []), today];
      if (last && +last.ends_at > today) return;
      const runs = starts.map((start, place) => {
        const end = starts[place + 1] ?? today + DAY_MS;
        return {
          provider,
          starts_at: new Date(start),
          ends_at: new Date(end),
          due_at: new Date(end + HOUR_MS),
        };
      });
      await manager.insert(DailyRun, runs);
    });
  }

  private async reconcile(provider: PaymentProvider, run: DailyRun, signal: AbortSignal): Promise<void> {
    const period = { from: run.starts_at, to: run.ends_at };
    const now = this.clock.now();
    let outcome: Partial<DailyRun> = { due_at: new Date(now + HOUR_MS), has_failed: false };
    try {
      const reconciliation = new Reconciliation(this.database, provider, period, {
        clock: this.clock,
        signal,
      });
      await reconciliation.compare();
      await reconciliation.repair(this.queue, { only: 'dispute' });
      await this.books.read(provider, period, {
        signal,
        reportCompleteUntil: (time) => reconciliation.limitTo(time),
      });
      const differences = reconciliation.differences.length;
      if (differences > 0)
        this.logger.warn('A day differs', { provider: provider.name, ...period, differences });
      const isFollowed = differences > 0 && now < +period.to + FOLLOW_MS;
      if (reconciliation.completeUntil < period.to) outcome.differences = differences;
      else outcome = { differences, has_failed: false, due_at: isFollowed ? new Date(now + DAY_MS) : null };
    } catch (error) {
      if (error instanceof DependencyDownError || signal.aborted) throw error;
      this.logger.error('A day could not be compared', { provider: provider.name, ...period, error });
      outcome.has_failed = true;
    }
    const key = { provider: run.provider, starts_at: run.starts_at };
    await this.database.run((manager) => manager.update(DailyRun, key, outcome));
  }
}
