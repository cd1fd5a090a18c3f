import { Injectable } from '@nestjs/common';
import type { SuspectPeriod } from './suspect-period.entity.js';
import { SuspectPeriods } from './suspect-periods.js';

/** MySQL has lost transactions that it had committed. */
export interface RestoreNotice {
  noticed_at: string;
  /** The last commit that MySQL still has from before the loss, or null if it has none. */
  last_kept_at: string | null;
  /** Nothing that was stored after this is lost. */
  lost_until: string;
}

/** The suspect periods in which MySQL lost what only clients can send again, as one notice. */
@Injectable()
export class RestoreWatch {
  constructor(private readonly periods: SuspectPeriods) {}

  async notice(): Promise<RestoreNotice | null> {
    const open = await this.open().catch(() => []);
    if (open.length === 0) return null;
    const latest = (times: Date[]): string => new Date(Math.max(...times.map(Number))).toISOString();
    return {
      noticed_at: latest(open.map(({ opened_at }) => opened_at)),
      last_kept_at: +open[0].starts_at > 0 ? open[0].starts_at.toISOString() : null,
      lost_until: latest(open.map(({ ends_at }) => ends_at)),
    };
  }

  async dismiss(): Promise<void> {
    for (const { id } of await this.open()) await this.periods.close(id);
  }

  private async open(): Promise<SuspectPeriod[]> {
    return (await this.periods.open()).filter(({ provider }) => provider === null);
  }
}
