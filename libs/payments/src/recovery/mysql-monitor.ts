import { Injectable } from '@nestjs/common';
import { BackgroundTasks, Clock, Metrics } from '#platform';
import { KeptCommits } from '../storage/commits/kept-commits.js';
import { StorageStatus } from '../storage/storage-status.js';
import { SuspectPeriods } from './suspect-periods.js';

/** Reports whether MySQL stores, what it may have lost, and how much of a loss could be healed. */
@Injectable()
export class MysqlMonitor {
  constructor(
    periods: SuspectPeriods,
    kept: KeptCommits,
    storageStatus: StorageStatus,
    metrics: Metrics,
    tasks: BackgroundTasks,
    clock: Clock,
  ) {
    tasks.add('probe whether MySQL stores', () => storageStatus.probe(), { everyMs: 5000 });
    metrics.gauge('paybelt_mysql_went_back', '1 while a suspect period is open', [], async (gauge) =>
      gauge.set((await periods.open()).length > 0 ? 1 : 0),
    );
    metrics.gauge('paybelt_kept_commits_seconds', 'The age of the oldest kept commit', [], async (gauge) => {
      const { since } = await kept.reach();
      gauge.set(since ? (clock.now() - +since) / 1000 : 0);
    });
  }
}
