import { Injectable } from '@nestjs/common';
import { IsNull } from 'typeorm';
import { Batcher, Clock, Database, NotFoundError } from '#platform';
import { Commits } from '../storage/commits/commits.js';
import { KeptCommits } from '../storage/commits/kept-commits.js';
import { SuspectPeriod } from './suspect-period.entity.js';

const READ_EVERY_MS = 1000;
const MOST_LISTED = 1000;

@Injectable()
export class SuspectPeriods {
  private readonly reads = new Batcher<void, SuspectPeriod[]>(
    async (callers) => Array<SuspectPeriod[]>(callers.length).fill(await this.readOpen()),
    { maxItems: Infinity },
  );
  private latest?: { epoch: number; at: number; open: SuspectPeriod[] };

  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
    private readonly kept: KeptCommits,
    private readonly clock: Clock,
  ) {}

  /** Whether rows of payments, or those of one provider, may be missing or out of date. */
  async isOpen(provider?: string): Promise<boolean> {
    return (await this.reads.add()).some((period) =>
      provider === undefined ? period.cause !== 'webhooks_lost' : period.provider === provider,
    );
  }

  /** Oldest first. */
  open(): Promise<SuspectPeriod[]> {
    return this.database.run((manager) =>
      manager.find(SuspectPeriod, { where: { closed_at: IsNull() }, order: { starts_at: 'ASC', id: 'ASC' } }),
    );
  }

  /** The open ones, and then the latest that are closed. */
  list(): Promise<SuspectPeriod[]> {
    return this.database.run((manager) =>
      manager
        .createQueryBuilder(SuspectPeriod, 'period')
        .orderBy({ 'closed_at IS NULL': 'DESC', opened_at: 'DESC', id: 'ASC' })
        .limit(MOST_LISTED)
        .getMany(),
    );
  }

  /** It is safe to repeat. */
  async close(id: string): Promise<SuspectPeriod> {
    const period = await this.commits.transaction(async (manager) => {
      const found = /^[\w-]+$/.test(id) && (await manager.findOneBy(SuspectPeriod, { id }));
      if (!found) throw new NotFoundError('No suspect period has this id');
      if (found.closed_at) return found;
      found.closed_at = this.clock.date();
      await manager.update(SuspectPeriod, { id }, { closed_at: found.closed_at });
      return found;
    });
    this.latest = undefined;
    return period;
  }

  /** Only healing opens a period, and it raises the epoch in Redis first. So Redis tells whether `latest` can do. */
  private async readOpen(): Promise<SuspectPeriod[]> {
    const { epoch } = await this.kept.state();
    const { latest } = this;
    if (latest?.epoch === epoch && performance.now() - latest.at < READ_EVERY_MS) return latest.open;
    const synced = await this.commits.sync();
    this.latest = { epoch: synced.epoch, at: performance.now(), open: await this.open() };
    return this.latest.open;
  }
}
