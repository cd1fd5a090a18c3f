import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { KeptCommits, StorageStatus } from '#payments';
import { Database, FailingTasks, Metrics, StatusChecks, statsOfAllQueues } from '#platform';
import { type QueueStats, RedisQueueClient } from '#queue';
import { PAYMENTS_QUEUE } from '#topology';
import { queueProblems } from './queue-problems.js';
import { isFrozen } from './queue-state.js';
import type { SystemProblemView, SystemStatusView } from './status.dto.js';

const TIMEOUT_MS = 2500;
const WAITS_IN_REDIS = 'Payments are accepted and wait in Redis, and none is stored or charged.';

type StatusCheck = StatusChecks['all'][number];

/** The one verdict on the whole system, which the console, `paybelt status` and the alerts all show. */
@Injectable()
export class SystemStatus {
  /** A check that is past its time is not started again, or each look would use up one more connection. */
  private readonly overdue = new Set<StatusCheck>();

  constructor(
    private readonly queue: RedisQueueClient,
    private readonly database: Database,
    private readonly storage: StorageStatus,
    private readonly kept: KeptCommits,
    private readonly checks: StatusChecks,
    failingTasks: FailingTasks,
    metrics: Metrics,
  ) {
    metrics.gauge(
      'paybelt_problem',
      'A problem that the status names',
      ['kind', 'severity'],
      async (gauge) => {
        // These two series tell a status with no problem from one that could not be read.
        for (const severity of ['critical', 'warning']) gauge.set({ kind: '', severity }, 0);
        for (const { kind, severity } of (await this.check()).problems) gauge.set({ kind, severity }, 1);
      },
    );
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
    const checking = Promise.all(this.checks.all.map((check) => this.run(check)));
    const [redis, intake, mysql] = await Promise.allSettled([
      Promise.all([statsOfAllQueues(this.queue.inspector), this.storage.problem(), this.kept.reach()]),
      this.queue.ping([PAYMENTS_QUEUE]),
      this.database.query('SELECT 1', [], { timeout: TIMEOUT_MS }),
    ]);
    const [queues, storageProblem, keptCommits = null] =
      redis.status === 'fulfilled' ? redis.value : [[] as QueueStats[]];
    const problems: SystemProblemView[] = [];
    const add = (kind: SystemProblemView['kind'], summary: string, detail: string): unknown =>
      problems.push({ kind, severity: 'critical', summary, detail });

    if (intake.status === 'rejected' && redis.status === 'rejected') {
      add('redis_down', 'Redis is down.', `No payment or webhook is accepted. ${reasonOf(intake.reason)}`);
    } else if (intake.status === 'rejected') {
      add('redis_refuses', 'Redis takes no payments.', reasonOf(intake.reason));
    } else if (redis.status === 'rejected') {
      add('redis_refuses', 'The queues cannot be read.', reasonOf(redis.reason));
    }
    const effect = intake.status === 'fulfilled' ? `${WAITS_IN_REDIS} ` : '';
    if (mysql.status === 'rejected') add('mysql_down', 'MySQL is down.', effect + reasonOf(mysql.reason));
    else if (storageProblem) add('mysql_refuses', 'MySQL stores nothing.', `${effect}${storageProblem}.`);

    const consumers = queues.find(({ queue }) => queue === PAYMENTS_QUEUE)?.consumers ?? [];
    const processors = consumers.filter((consumer) => !isFrozen(consumer)).length;
    if (consumers.length === 0 && redis.status === 'fulfilled') {
      add('no_processor', 'No processor is running.', `${effect}Start one with "paybelt processor".`);
    }
    // A store that does not work makes checks and background tasks fail too, and is their one cause.
    const storesWork =
      [redis, intake, mysql].every(({ status }) => status === 'fulfilled') && !storageProblem;
    const found = (await checking).flat();
    problems.push(
      ...found.filter(({ kind }) => storesWork || !['check_failed', 'task_failing'].includes(kind)),
    );
    problems.push(...queueProblems(queues, processors > 0));
    problems.sort((a, b) => a.severity.localeCompare(b.severity));
    return { problems, processors, kept_commits: keptCommits };
  }

  private async run(check: StatusCheck): Promise<SystemProblemView[]> {
    const incomplete = (detail: string): SystemProblemView[] => [
      { kind: 'check_failed', severity: 'warning', summary: 'The status is not complete.', detail },
    ];
    if (!this.overdue.has(check)) {
      const running = check().catch((error: unknown) => incomplete(reasonOf(error)));
      const problems = await Promise.race([running, sleep(TIMEOUT_MS, undefined, { ref: false })]);
      if (problems) return problems.map((each) => ({ ...each, summary: asSentence(each.summary) }));
      this.overdue.add(check);
      void running.then(() => this.overdue.delete(check));
    }
    return incomplete(`A check took over ${TIMEOUT_MS / 1000} s.`);
  }
}

function reasonOf(error: unknown): string {
  return asSentence((error as Error).message);
}

/** A summary and its detail are shown on one line, so each must end with a full stop. */
function asSentence(text: string): string {
  return `${text.replace(/\.$/, '')}.`;
}
