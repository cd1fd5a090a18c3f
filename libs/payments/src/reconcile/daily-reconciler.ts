import { Injectable, Logger } from '@nestjs/common';
import { In, LessThanOrEqual } from 'typeorm';
import { BackgroundTasks, Clock, Database, RedisQueueClient } from '#platform';
import { ProviderBooks } from '../books/index.js';
import { Providers } from '../providers/providers.js';
import { DailyRun } from './daily-run.entity.js';
import { type DuePeriods, reconcileDue } from './reconcile-due.js';
import { Reconciliation } from './reconciliation.js';

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const LOOK_EVERY_MS = 60_000;
/** A day with a difference is compared again, and shown in the status, for this long. */
const FOLLOW_MS = 7 * DAY_MS;

/** Compares each UTC day with each provider's list, an hour after its end. It takes over disputes, fees and payouts. */
@Injectable()
export class DailyReconciler implements DuePeriods<DailyRun> {
  readonly lock = 'daily-runs';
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
    tasks.add('reconcile each day', (signal) => reconcileDue(database, this, signal), {
      everyMs: LOOK_EVERY_MS,
    });
  }

  async findDue(): Promise<DailyRun[]> {
    const names = this.providers.all.flatMap(({ name, list }) => (list ? name : []));
    for (const name of names) await this.planUntilToday(name);
    const where = { provider: In(names), due_at: LessThanOrEqual(this.clock.date()) };
    return this.database.run((manager) => manager.findBy(DailyRun, where));
  }

  async reconcile(run: DailyRun, signal: AbortSignal): Promise<void> {
    const provider = this.providers.named(run.provider)!;
    const period = { from: run.starts_at, to: run.ends_at };
    const reconciliation = new Reconciliation(this.database, provider, period, { clock: this.clock, signal });
    await reconciliation.compare();
    await reconciliation.repair(this.queue, { only: 'dispute' });
    await this.books.read(provider, period, {
      signal,
      reportCompleteUntil: (time) => reconciliation.limitTo(time),
    });
    const differences = reconciliation.differences.length;
    if (differences > 0)
      this.logger.warn('A day differs', { provider: provider.name, ...period, differences });
    const isFollowed = differences > 0 && this.clock.now() < +period.to + FOLLOW_MS;
    const waitMs = reconciliation.completeUntil < period.to ? HOUR_MS : isFollowed ? DAY_MS : null;
    await this.record(run, { differences, has_failed: false }, waitMs);
  }

  async recordFailure(run: DailyRun, error: unknown): Promise<void> {
    const { provider, starts_at: from, ends_at: to } = run;
    this.logger.error('A day could not be compared', { provider, from, to, error });
    await this.record(run, { has_failed: true }, HOUR_MS);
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

  /** With a wait of null, the day is not compared again. */
  private async record(
    { provider, starts_at }: DailyRun,
    outcome: Partial<DailyRun>,
    waitMs: number | null,
  ): Promise<void> {
    const due_at = waitMs === null ? null : new Date(this.clock.now() + waitMs);
    await this.database.run((manager) =>
      manager.update(DailyRun, { provider, starts_at }, { ...outcome, due_at }),
    );
  }
}
