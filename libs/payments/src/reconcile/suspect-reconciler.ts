import { Injectable, Logger } from '@nestjs/common';
import { BackgroundTasks, backoffDelay, Clock, Database, RedisQueueClient } from '#platform';
import { ProviderSettings } from '../providers/provider-settings.js';
import { Providers } from '../providers/providers.js';
import type { SuspectPeriod } from '../recovery/suspect-period.entity.js';
import { SuspectPeriods } from '../recovery/suspect-periods.js';
import { type DuePeriods, reconcileDue } from './reconcile-due.js';
import { Reconciliation } from './reconciliation.js';
import { timeToCompare } from './time-to-compare.js';

const LOOK_EVERY_MS = 2000;
const RETRY = { first: 10_000, max: 15 * 60_000 };

/** Takes over what a provider did in a suspect period, which closes the period once nothing is missing. */
@Injectable()
export class SuspectReconciler implements DuePeriods<SuspectPeriod> {
  readonly lock = 'suspect-periods';
  private readonly logger = new Logger('Reconciliation');
  /** By the id of the period. */
  private readonly retries = new Map<string, { count: number; at: number }>();

  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
    private readonly periods: SuspectPeriods,
    private readonly providers: Providers,
    private readonly settings: ProviderSettings,
    private readonly clock: Clock,
    tasks: BackgroundTasks,
  ) {
    if (!providers.all.some(({ list }) => list)) return;
    const pass = async (signal: AbortSignal): Promise<void> => {
      if ((await this.findDue()).length > 0) await reconcileDue(database, this, signal);
    };
    tasks.add('reconcile suspect periods', pass, { everyMs: LOOK_EVERY_MS });
  }

  async findDue(): Promise<SuspectPeriod[]> {
    return (await this.periods.open()).filter(({ id, provider, opened_at }) => {
      // A call that a lost commit had begun may be under way until its time limit.
      const dueAt = Math.max(this.retries.get(id)?.at ?? 0, +opened_at + this.settings.timeoutMs);
      return provider && this.providers.named(provider)?.list && this.clock.now() >= dueAt;
    });
  }

  async reconcile(period: SuspectPeriod, signal: AbortSignal): Promise<void> {
    const provider = this.providers.named(period.provider!)!;
    const time = await this.database.run((manager) => timeToCompare(manager, period));
    const reconciliation = new Reconciliation(this.database, provider, time, { clock: this.clock, signal });
    await reconciliation.compare();
    const repaired = await reconciliation.repair(this.queue);
    const [differences, isClosed] = [reconciliation.differences.length, !reconciliation.unreconciled];
    this.logger.warn('A suspect period was compared', { id: period.id, repaired, differences, isClosed });
    this.countTry(period);
  }

  recordFailure(period: SuspectPeriod, error: unknown): void {
    this.logger.error('A suspect period could not be compared', { id: period.id, error });
    this.countTry(period);
  }

  private countTry({ id }: SuspectPeriod): void {
    const count = (this.retries.get(id)?.count ?? 0) + 1;
    this.retries.set(id, { count, at: this.clock.now() + backoffDelay(count, RETRY, 0.1) });
  }
}
