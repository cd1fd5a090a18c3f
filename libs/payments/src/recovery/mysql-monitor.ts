import { Injectable } from '@nestjs/common';
import { BackgroundTasks, Metrics } from '#platform';
import { EventLog } from '../events/event-log.js';
import { RestoreWatch } from './restore-watch.js';
import { StorageStatus } from '../storage/storage-status.js';

/** Runs a processor's regular checks of MySQL. */
@Injectable()
export class MysqlMonitor {
  constructor(
    restoreWatch: RestoreWatch,
    storageStatus: StorageStatus,
    eventLog: EventLog,
    metrics: Metrics,
    tasks: BackgroundTasks,
  ) {
    // Each check that finds the log longer costs Redis an fsync.
    const restores = tasks.add('look for lost commits', () => restoreWatch.check(), {
      everyMs: 1000,
      delayMs: 200,
    });
    eventLog.onAppend(() => void restores.wake());
    tasks.add('probe whether MySQL stores', () => storageStatus.probe(), { everyMs: 5000 });
    metrics.gauge(
      'paybelt_mysql_went_back',
      '1 from when MySQL is found to have lost commits until the notice is dismissed',
      [],
      async (gauge) => gauge.set((await restoreWatch.notice()) ? 1 : 0),
    );
  }
}
