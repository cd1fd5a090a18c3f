import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { OWN_QUEUES, SCHEDULE_QUEUE } from '../redis/keys.js';
import type { Activity } from '../redis/stats.js';

const IDLE_CHECK_EVERY_MS = 10;

/** Resolves once nothing in these queues, or in the transport's own, is running or ready to run. */
export async function untilIdle(
  queues: string[],
  read: (queue: string) => Promise<Activity[]>,
  { timeout, includeDelayed }: { timeout: number; includeDelayed: boolean },
): Promise<void> {
  const deadline = performance.now() + timeout;
  const names = [...OWN_QUEUES, ...queues];
  // The queues are not read at one instant, and work may hop between them, so two looks have to agree.
  for (let lastTotals = ''; ; await sleep(IDLE_CHECK_EVERY_MS)) {
    const activities = await Promise.all(names.map((name) => read(name)));
    const busy = names.filter((name, index) =>
      activities[index].some(
        ({ waiting, holders, delayed }) =>
          waiting > 0 || holders > 0 || (includeDelayed && delayed > 0 && name !== SCHEDULE_QUEUE),
      ),
    );
    const totals =
      busy.length > 0 ? '' : activities.flatMap((each) => each.map(({ totals }) => totals)).join();
    if (totals !== '' && totals === lastTotals) return;
    if (performance.now() > deadline) {
      throw new Error(`Still busy after ${timeout} ms: ${(busy.length > 0 ? busy : names).join(', ')}`);
    }
    lastTotals = totals;
  }
}
