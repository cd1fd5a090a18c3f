import { Injectable } from '@nestjs/common';
import { type BackgroundTask, BackgroundTasks, Database, type PassResult } from '#platform';
import { logMissingEvents } from '../events/log-missing-events.js';
import { forgetOldChange, readOldChanges } from '../totals/old-totals.js';
import { DAY_SECONDS } from '../totals/payment-total.entity.js';
import { TotalsCheck } from '../totals/totals-check.js';
import { PaymentHooks } from '../model/payment-hooks.js';

const DELAY_MS = 3000;

/**
 * During an upgrade, a processor of release 0.1 stores payments without today's totals and event log. This brings
 * both up to date for each day that it has changed. Until then, readers count that day's totals from the rows.
 */
@Injectable()
export class OldProcessorWatcher {
  private readonly task: BackgroundTask;

  constructor(
    private readonly database: Database,
    hooks: PaymentHooks,
    tasks: BackgroundTasks,
  ) {
    this.task = tasks.add('count what a 0.1 processor stored', () => this.catchUp(), { delayMs: DELAY_MS });
    hooks.register({ afterCommit: () => void this.task.wake() });
  }

  private async catchUp(): Promise<PassResult> {
    const changes = await this.database.run(readOldChanges);
    for (const day of new Set(changes.map((change) => change.day))) {
      await new TotalsCheck(this.database).rebuild({
        start: day * DAY_SECONDS,
        end: (day + 1) * DAY_SECONDS,
      });
      await logMissingEvents(this.database, new Date(day * DAY_SECONDS * 1000).toISOString().slice(0, 10));
    }
    for (const change of changes) await this.database.run((manager) => forgetOldChange(manager, change));
    // While an old processor is at work, it is worth looking again.
    if (changes.length > 0) void this.task.wake();
    return 'done';
  }
}
