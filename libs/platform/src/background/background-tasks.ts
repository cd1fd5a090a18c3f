import { Injectable, Logger, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { DependencyDownError, QueueUnavailableError, RedisQueueClient } from '#queue';

import { BackgroundTask, type Pass, type RunObserver, type TaskTimes } from './background-task.js';
import { FailingTasks } from './failing-tasks.js';

/** One failure is ordinary, as at a failover. This many in a row mean that the work is not being done. */
const FAILURES_TO_REPORT = 2;

/** All the work that an app does unasked. Add a task in a provider's constructor; it starts and stops with the app. */
@Injectable()
export class BackgroundTasks implements OnApplicationBootstrap, OnModuleDestroy {
  /** The registries of this process's running apps, which `settle()` waits for. */
  static readonly running = new Set<BackgroundTasks>();

  all: BackgroundTask[] = [];

  constructor(
    readonly queue: RedisQueueClient,
    private readonly failing: FailingTasks,
  ) {}

  /** The name says what the task does, such as `index payments for search`, and shows in the status. */
  add(name: string, pass: Pass, times: TaskTimes = {}): BackgroundTask {
    const task = new BackgroundTask(name, pass, times, this.observerFor(name));
    this.all.push(task);
    if (BackgroundTasks.running.has(this)) task.start();
    return task;
  }

  /** For a task that ends before the app does. Resolves once it has stopped. */
  async remove(task: BackgroundTask): Promise<void> {
    await task.stop();
    this.all = this.all.filter((each) => each !== task);
  }

  onApplicationBootstrap(): void {
    BackgroundTasks.running.add(this);
    for (const task of this.all) task.start();
  }

  async onModuleDestroy(): Promise<void> {
    BackgroundTasks.running.delete(this);
    await Promise.all(this.all.map((task) => task.stop()));
  }

  private observerFor(name: string): RunObserver {
    let failures = 0;
    return async (failure) => {
      const wasReported = failures >= FAILURES_TO_REPORT;
      failures = failure ? failures + 1 : 0;
      // An outage is logged by the connection that notices it.
      if (failure && !isOutage(failure.error)) {
        new Logger('Background').error(`Could not ${name}`, { error: failure.error });
      }
      if (failures >= FAILURES_TO_REPORT) await this.failing.report(name);
      else if (wasReported) await this.failing.withdraw(name);
    };
  }
}

function isOutage(error: unknown): boolean {
  return error instanceof DependencyDownError || error instanceof QueueUnavailableError;
}
