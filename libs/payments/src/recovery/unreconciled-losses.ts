import { Injectable, Logger } from '@nestjs/common';
import { Database } from '#platform';
import { isKeyAlive } from '../model/key-lifetime.js';
import { Providers } from '../providers/providers.js';
import { RestoreWatch } from './restore-watch.js';
import { UnreconciledLoss } from './unreconciled-loss.entity.js';

/** The provider's clock may differ from ours. */
const CLOCK_MARGIN_MS = 5 * 60_000;
const READ_EVERY_MS = 1000;
const IN_DOUBT =
  'Redis has lost its data, so a restore of MySQL would not show: run "paybelt reconcile" over this period';

/**
 * After MySQL has lost commits, any new request may be the resend of one that a provider has already carried out,
 * however much later it comes. That stays so until a reconciliation finds that no row is missing, so each loss is
 * stored, and outlasts both its notice and Redis's data. If Redis has lost what would show a loss, one is assumed.
 */
@Injectable()
export class UnreconciledLosses {
  private readonly logger = new Logger(UnreconciledLosses.name);
  private latest?: { at: number; providers: Promise<ReadonlySet<string>> };

  constructor(
    private readonly database: Database,
    private readonly providers: Providers,
    private readonly restores: RestoreWatch,
  ) {
    restores.onWentBack(({ last_kept_at, noticed_at }) =>
      this.record(this.lossesOf(new Date(last_kept_at ?? 0), new Date(noticed_at), true)),
    );
    restores.onDoubt(async (since) => {
      const losses = this.lossesOf(since, new Date(), false);
      await this.record(losses);
      if (losses.length > 0) this.logger.warn(IN_DOUBT, { from: losses[0].starts_at, to: losses[0].ends_at });
    });
  }

  /** The providers that have to be asked about each operation before it is sent. */
  affectedProviders(): Promise<ReadonlySet<string>> {
    const at = performance.now();
    if (!this.latest || at - this.latest.at > READ_EVERY_MS) {
      this.latest = { at, providers: this.read() };
      this.latest.providers.catch(() => (this.latest = undefined));
    }
    return this.latest.providers;
  }

  private async read(): Promise<ReadonlySet<string>> {
    // A loss stops being new only after it is stored, so this order misses none.
    if (await this.restores.hasNewLoss()) return new Set(this.providers.all.map(({ name }) => name));
    const since = await this.restores.inDoubtSince();
    const losses = await this.database.run((manager) => manager.find(UnreconciledLoss));
    if (since) losses.push(...this.lossesOf(since, new Date(), false));
    return new Set(losses.filter((loss) => this.needsAsking(loss)).map(({ provider }) => provider));
  }

  /** A mere doubt costs no calls while the provider still knows the keys of that time. */
  private needsAsking({ provider, starts_at, is_certain }: UnreconciledLoss): boolean {
    const keyLifetimeMs = this.providers.named(provider)?.keyLifetimeMs ?? 0;
    return is_certain || !isKeyAlive(+starts_at, { keyLifetimeMs, timeoutMs: 0 }, Date.now());
  }

  private lossesOf(from: Date, to: Date, is_certain: boolean): UnreconciledLoss[] {
    const starts_at = new Date(Math.max(0, +from - CLOCK_MARGIN_MS));
    const ends_at = new Date(+to + CLOCK_MARGIN_MS);
    return this.providers.all.map(({ name: provider }) => ({ provider, starts_at, ends_at, is_certain }));
  }

  private async record(losses: UnreconciledLoss[]): Promise<void> {
    if (losses.length === 0) return;
    await this.database.run((manager) =>
      manager.upsert(UnreconciledLoss, losses, ['provider', 'starts_at', 'ends_at']),
    );
    this.latest = undefined;
  }
}
