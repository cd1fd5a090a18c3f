import { clearTimeout, setTimeout } from 'node:timers';
import { type Definition, fieldOf } from './schedule-definition.js';

const LEAST_PAUSE_MS = 1000;
/** A process with many schedules checks them less often. */
const PAUSE_FOR_EACH_MS = 10;

export interface OwnSchedule {
  definition: Definition;
  /** It is absent while Redis has never had the schedule. */
  stored?: { text: string; epoch: string | null };
}

/** Remembers the schedules that this process has set, and has each restored until `restore` resolves to false. */
export class ScheduleKeeper {
  isOpen = true;
  private readonly schedules = new Map<string, OwnSchedule>();
  private timer?: NodeJS.Timeout;
  private restoring?: Promise<unknown>;

  constructor(private readonly restore: (schedule: OwnSchedule) => Promise<boolean>) {}

  keep(schedule: OwnSchedule): void {
    this.schedules.set(fieldOf(schedule.definition.queue, schedule.definition.name), schedule);
    this.checkLater();
  }

  /** Resolves once nothing can restore the schedule any more. */
  async drop(field: string): Promise<void> {
    await this.restoring;
    this.schedules.delete(field);
  }

  close(): void {
    this.isOpen = false;
    clearTimeout(this.timer);
  }

  private checkLater(): void {
    if (this.timer || !this.isOpen || this.schedules.size === 0) return;
    const pause = Math.max(LEAST_PAUSE_MS, this.schedules.size * PAUSE_FOR_EACH_MS);
    this.timer = setTimeout(() => void this.checkAll(), pause).unref();
  }

  private async checkAll(): Promise<void> {
    for (const [field, schedule] of this.schedules) {
      // After a failure the schedule is kept, and the next check tries again.
      const isKept = await (this.restoring = this.restore(schedule).catch(() => true));
      if (!isKept && this.schedules.get(field) === schedule) this.schedules.delete(field);
    }
    this.timer = undefined;
    this.checkLater();
  }
}
