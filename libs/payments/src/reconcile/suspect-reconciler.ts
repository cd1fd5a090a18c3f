import { Injectable, Logger } from '@nestjs/common';
import {
  BackgroundTasks,
  backoffDelay,
  Clock,
  Database,
  DependencyDownError,
  exclusively,
  RedisQueueClient,
} from '#platform';
import type { PaymentProvider } from '../model/provider.js';
import { ProviderSettings } from '../providers/provider-settings.js';
import { Providers } from '../providers/providers.js';
import type { SuspectPeriod } from '../recovery/suspect-period.entity.js';
import { SuspectPeriods } from '../recovery/suspect-periods.js';
import { LONGEST_RECONCILIATION_MS, Reconciliation } from './reconciliation.js';
import { timeToCompare } from './time-to-compare.js';

const LOOK_EVERY_MS = 2000;
const RETRY = { first: 10_000, max: 15 * 60_000 };

/** Takes over what a provider did in a suspect period, which closes the period once nothing is missing. */
@Injectable()
export class SuspectReconciler {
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
    tasks.add('reconcile suspect periods', (signal) => this.reconcileDue(signal), { everyMs: LOOK_EVERY_MS });
  }

  private async reconcileDue(signal: AbortSignal): Promise<void> {
    for (const period of await this.periods.open()) {
      const provider = period.provider ? this.providers.named(period.provider) : undefined;
      const { count = 0, at = 0 } = this.retries.get(period.id) ?? {};
      // A call that a lost commit had begun may be under way until its time limit.
      const dueAt = Math.max(at, +period.opened_at + this.settings.timeoutMs);
      if (!provider?.list || this.clock.now() < dueAt) continue;
      const reconcile = (): Promise<void> => this.reconcile(provider, period, signal);
      await this.database.run((manager) => exclusively(manager, { name: 'suspect-periods' }, reconcile), {
        timeout: LONGEST_RECONCILIATION_MS,
      });
      this.retries.set(period.id, {
        count: count + 1,
        at: this.clock.now() + backoffDelay(count + 1, RETRY, 0.1),
      });
    }
  }

  private async reconcile(
    provider: PaymentProvider,
    period: SuspectPeriod,
    signal: AbortSignal,
  ): Promise<void> {
    try {
      const time = await this.database.run((manager) => timeToCompare(manager, period));
      const reconciliation = new Reconciliation(this.database, provider, time, { clock: this.clock, signal });
      await reconciliation.compare();
      const repaired = await reconciliation.repair(this.queue);
      const [differences, isClosed] = [reconciliation.differences.length, !reconciliation.unreconciled];
      this.logger.warn('A suspect period was compared', { id: period.id, repaired, differences, isClosed });
    } catch (error) {
      if (error instanceof DependencyDownError || signal.aborted) throw error;
      this.logger.error('A suspect period could not be compared', { id: period.id, error });
    }
  }
}
