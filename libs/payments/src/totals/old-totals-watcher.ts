import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Database } from '#platform';
import { BackgroundTask, type StepResult } from '../reading/background-task.js';
import { PaymentHooks } from '../storage/payment-hooks.js';
import { forgetOldChange, readOldChanges } from './old-totals.js';
import { DAY_SECONDS } from './payment-total.entity.js';
import { TotalsCheck } from './totals-check.js';

const DELAY_MS = 10_000;

/** Counts again the days that a processor of release 0.1 has changed. Until then, readers count them from the rows. */
@Injectable()
export class OldTotalsWatcher implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly task = new BackgroundTask(OldTotalsWatcher.name, DELAY_MS, () => this.recount());

  constructor(
    private readonly database: Database,
    hooks: PaymentHooks,
  ) {
    hooks.register({ afterCommit: () => this.task.wake() });
  }

  onApplicationBootstrap(): void {
    this.task.wake(0);
  }

  onModuleDestroy(): void {
    this.task.stop();
  }

  private async recount(): Promise<StepResult> {
    const changes = await this.database.run(readOldChanges);
    for (const day of new Set(changes.map((change) => change.day))) {
      await new TotalsCheck(this.database).rebuild({
        start: day * DAY_SECONDS,
        end: (day + 1) * DAY_SECONDS,
      });
    }
    for (const change of changes) await this.database.run((manager) => forgetOldChange(manager, change));
    // While an old processor is at work, it is worth looking again.
    if (changes.length > 0) this.task.wake();
    return 'done';
  }
}
