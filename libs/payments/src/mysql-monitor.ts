import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Metrics } from '#platform';
import { BackgroundLoop } from './background-loop.js';
import { EventLog } from './events/event-log.js';
import { RestoreWatch } from './restore-watch.js';
import { StorageStatus } from './storage-status.js';

/** Runs a processor's regular checks of MySQL. */
@Injectable()
export class MysqlMonitor implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly loops: BackgroundLoop[];

  constructor(
    restoreWatch: RestoreWatch,
    storageStatus: StorageStatus,
    eventLog: EventLog,
    metrics: Metrics,
  ) {
    // Each check that finds the log longer costs Redis an fsync.
    const restores = new BackgroundLoop(RestoreWatch.name, () => restoreWatch.check(), {
      everyMs: 1000,
      delayMs: 200,
    });
    eventLog.onAppend(() => void restores.wake());
    this.loops = [
      restores,
      new BackgroundLoop(StorageStatus.name, () => storageStatus.probe(), { everyMs: 5000 }),
    ];
    metrics.gauge(
      'paybelt_mysql_went_back',
      '1 from when MySQL is found to have lost commits until the notice is dismissed',
      [],
      async (gauge) => gauge.set((await restoreWatch.notice()) ? 1 : 0),
    );
  }

  onApplicationBootstrap(): void {
    for (const loop of this.loops) loop.start();
  }

  onModuleDestroy(): void {
    for (const loop of this.loops) loop.stop();
  }
}
