import type { QueueStats } from './queue-stats.js';
import type { Schedule } from './scheduler.js';

/** The part of the inspector that the metrics are read from. */
interface Source {
  queues(): Promise<string[]>;
  stats(queue: string): Promise<QueueStats>;
  schedules(): Promise<Schedule[]>;
}

type Reading = QueueStats & { dueSchedules: number };

const METRICS: [name: string, help: string, valueOf: (queue: Reading) => number][] = [
  [
    'backlog',
    'Work for listeners now: running, and unless paused, waiting messages and due schedules',
    backlogOf,
  ],
  ['waiting', 'Messages that are ready, of any priority, group or order key', (queue) => queue.waiting],
  ['active', 'Messages that are running', (queue) => queue.active],
  ['delayed', 'Messages that are not due yet', (queue) => queue.delayed],
  ['dead_letters', 'Dead letters', (queue) => queue.dead],
  [
    'due_schedules',
    'Schedules whose next message is due and not enqueued yet',
    (queue) => queue.dueSchedules,
  ],
  [
    'oldest_age_seconds',
    'Time since the oldest waiting or running message became ready',
    (queue) => queue.oldestAgeMs / 1000,
  ],
  ['consumers', 'Processes that listen', (queue) => queue.consumers.length],
  ['paused', 'Whether the queue is paused', (queue) => Number(queue.paused)],
  ['enqueued_total', 'Messages that were enqueued', (queue) => queue.enqueued],
  ['completed_total', 'Messages that were completed', (queue) => queue.completed],
  ['failed_attempts_total', 'Attempts that failed', (queue) => queue.failedAttempts],
  ['expired_total', 'Messages that were dropped at the end of their ttl', (queue) => queue.expired],
];

/** All queues in Prometheus's text format. The values come from Redis, so every process gives the same. */
export async function prometheusText(source: Source): Promise<string> {
  const [known, schedules] = await Promise.all([source.queues(), source.schedules()]);
  // Only a listener fires a schedule, so a queue that is scaled to zero may have had no message yet.
  const names = [...new Set([...known, ...schedules.map(({ queue }) => queue)])].sort();
  const readings = await Promise.all(
    names.map(async (name): Promise<Reading> => {
      const stats = await source.stats(name);
      const due = schedules.filter(
        ({ queue, nextAt }) => queue === name && nextAt !== null && nextAt <= stats.readAt,
      );
      return { ...stats, dueSchedules: due.length };
    }),
  );
  const lines = METRICS.flatMap(([suffix, help, valueOf]) => {
    const name = `paybelt_queue_${suffix}`;
    return [
      `# HELP ${name} ${help}`,
      `# TYPE ${name} ${suffix.endsWith('_total') ? 'counter' : 'gauge'}`,
      // A queue's name holds no control character, and JSON escapes the rest as Prometheus does.
      ...readings.map((reading) => `${name}{queue=${JSON.stringify(reading.queue)}} ${valueOf(reading)}`),
    ];
  });
  return `${lines.join('\n')}\n`;
}

function backlogOf({ active, paused, waiting, dueSchedules }: Reading): number {
  return active + (paused ? 0 : waiting + dueSchedules);
}
