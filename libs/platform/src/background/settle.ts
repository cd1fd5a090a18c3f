import { setTimeout as sleep } from 'node:timers/promises';
import type { INestApplicationContext } from '@nestjs/common';
import { DependencyDownError, type QueueStats } from '#queue';
import { statsOfAllQueues } from '../queue/queue-gauges.js';
import { BackgroundTasks } from './background-tasks.js';

const LOOK_EVERY_MS = 10;

export interface SettleOptions {
  /** By default, every gateway and processor that runs in this process. */
  apps?: Pick<INestApplicationContext, 'get'>[];
  timeout?: number;
}

/**
 * Resolves when no queue and no background task has anything to do now. Work that is due later does not count, nor
 * does a queue that is paused or has no listener. Rejects with a task's error, or with what is still busy.
 */
export async function settle({ apps, timeout = 30_000 }: SettleOptions = {}): Promise<void> {
  const registries = apps?.map((app) => app.get(BackgroundTasks)) ?? [...BackgroundTasks.running];
  if (registries.length === 0) throw new Error('settle() found no running gateway or processor');
  const deadline = performance.now() + timeout;

  // A message can leave work for a task, and that task for one that has had its turn in this round. So the queues
  // must be at rest, with the same totals, before and after each of two rounds in a row.
  let before = await lookAtQueues(registries);
  for (let quietRounds = 0; ; await sleep(LOOK_EVERY_MS)) {
    const blocked = await runEachTask(registries);
    const after = await lookAtQueues(registries);
    const busy = new Set([...before.busy, ...blocked, ...after.busy]);
    quietRounds = busy.size === 0 && after.totals === before.totals ? quietRounds + 1 : 0;
    if (quietRounds === 2) return;
    if (quietRounds === 0 && performance.now() > deadline) {
      throw new Error(`Not at rest after ${timeout} ms: ${[...busy].join(', ') || 'messages keep coming'}`);
    }
    before = after;
  }
}

async function lookAtQueues(registries: BackgroundTasks[]): Promise<{ busy: string[]; totals: string }> {
  const queues = (await Promise.all(registries.map(({ queue }) => statsOfAllQueues(queue.inspector)))).flat();
  return {
    busy: queues.filter(hasWork).map(({ queue }) => `queue ${queue}`),
    totals: queues.map((each) => [each.enqueued, each.completed, each.failedAttempts]).join(),
  };
}

/** Resolves to the tasks that could not finish. */
async function runEachTask(registries: BackgroundTasks[]): Promise<string[]> {
  const blocked: string[] = [];
  for (const task of registries.flatMap(({ all }) => all)) {
    try {
      if ((await task.runOnce()) === 'blocked') blocked.push(`task "${task.name}"`);
    } catch (error) {
      // MySQL refuses other work while it is being healed, which is itself a task.
      if (!(error instanceof DependencyDownError)) throw error;
      blocked.push(`task "${task.name}" (${error.message})`);
    }
  }
  return blocked;
}

function hasWork({ active, waiting, consumers, paused, restingMs }: QueueStats): boolean {
  return active > 0 || (waiting > 0 && consumers.length > 0 && !paused && restingMs === 0);
}
