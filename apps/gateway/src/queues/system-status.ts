import { Injectable } from '@nestjs/common';
import { type RestoreNotice, RestoreWatch, StorageStatus } from '#payments';
import { Database, FailingTasks, StatusChecks, statsOfAllQueues } from '#platform';
import { type QueueStats, RedisQueueClient } from '#queue';
import { PAYMENTS_QUEUE } from '#topology';
import { queueProblems } from './queue-problems.js';
import type { SystemProblemView, SystemStatusView } from './status.dto.js';

const MYSQL_TIMEOUT_MS = 2500;
const WAITS_IN_REDIS = 'Payments are accepted and wait in Redis, and none is stored or charged.';

/** The one verdict on the whole system, which the console and `paybelt status` both show. */
@Injectable()
export class SystemStatus {
  constructor(
    private readonly queue: RedisQueueClient,
    private readonly database: Database,
    private readonly storage: StorageStatus,
    private readonly restores: RestoreWatch,
    private readonly checks: StatusChecks,
    failingTasks: FailingTasks,
  ) {
    checks.add(async () => {
      const names = await failingTasks.names();
      const detail = `Paybelt cannot ${names.join(', or ')}. The log has the error.`;
      if (names.length === 0) return [];
      return [
        { kind: 'task_failing', severity: 'critical', summary: 'Background work keeps failing.', detail },
      ];
    });
  }

  async check(): Promise<SystemStatusView> {
    const [redis, intake, mysql] = await Promise.allSettled([
      Promise.all([statsOfAllQueues(this.queue.inspector), this.storage.problem(), this.restores.notice()]),
      this.queue.ping([PAYMENTS_QUEUE]),
      this.database.query('SELECT 1', [], { timeout: MYSQL_TIMEOUT_MS }),
    ]);
    const [queues, storageProblem, restore] =
      redis.status === 'fulfilled' ? redis.value : [[] as QueueStats[]];
    const problems: SystemProblemView[] = [];
    const add = (kind: SystemProblemView['kind'], summary: string, detail: string): unknown =>
      problems.push({ kind, severity: 'critical', summary, detail });

    if (intake.status === 'rejected' && redis.status === 'rejected') {
      add('redis_down', 'Redis is down.', `No payment or webhook is accepted. ${reasonOf(intake)}`);
    } else if (intake.status === 'rejected') {
      add('redis_refuses', 'Redis takes no payments.', reasonOf(intake));
    } else if (redis.status === 'rejected') {
      add('redis_refuses', 'The queues cannot be read.', reasonOf(redis));
    }
    const effect = intake.status === 'fulfilled' ? `${WAITS_IN_REDIS} ` : '';
    if (mysql.status === 'rejected') add('mysql_down', 'MySQL is down.', effect + reasonOf(mysql));
    else if (storageProblem) add('mysql_refuses', 'MySQL stores nothing.', `${effect}${storageProblem}.`);
    if (restore) add('mysql_went_back', 'MySQL went back in time.', describeRestore(restore));

    const processors = queues.find(({ queue }) => queue === PAYMENTS_QUEUE)?.consumers.length ?? 0;
    if (processors === 0 && redis.status === 'fulfilled') {
      add('no_processor', 'No processor is running.', `${effect}Start one with "paybelt processor".`);
    }
    // A store that does not work would fail the other checks too, and is their one cause.
    const storesWork =
      [redis, intake, mysql].every(({ status }) => status === 'fulfilled') && !storageProblem;
    if (storesWork) problems.push(...(await this.runChecks()));
    problems.push(...queueProblems(queues, processors > 0));
    return { problems: problems.sort((a, b) => a.severity.localeCompare(b.severity)), processors };
  }

  private async runChecks(): Promise<SystemProblemView[]> {
    const results = await Promise.allSettled(this.checks.all.map((check) => check()));
    return results.flatMap((result) =>
      result.status === 'fulfilled'
        ? result.value
        : {
            kind: 'check_failed',
            severity: 'warning',
            summary: 'The status is not complete.',
            detail: reasonOf(result),
          },
    );
  }
}

function reasonOf({ reason }: PromiseRejectedResult): string {
  return `${(reason as Error).message.replace(/\.$/, '')}.`;
}

function describeRestore({ last_kept_at, lost_until }: RestoreNotice): string {
  const period = `${last_kept_at ? `from ${last_kept_at} ` : ''}until ${lost_until}`;
  return `What was stored ${period} is missing. Have those payments sent again, and run "paybelt reconcile".`;
}
