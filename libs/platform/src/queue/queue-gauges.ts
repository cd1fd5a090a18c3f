import type { QueueInspector, QueueStats } from '#queue';
import type { Metrics } from '../monitoring/metrics.js';

const GAUGES: [name: string, help: string, read: (stats: QueueStats) => number][] = [
  ['waiting', 'Messages that are ready to run', ({ waiting }) => waiting],
  ['delayed', 'Messages that are delayed, snoozed or backing off', ({ delayed }) => delayed],
  ['active', 'Messages that a listener is running', ({ active }) => active],
  ['dead_letters', 'Dead letters', ({ dead }) => dead],
  ['oldest_age_seconds', 'How long the first ready message has waited', (each) => each.oldestAgeMs / 1000],
  ['consumers', 'Replicas that listen to the queue', ({ consumers }) => consumers.length],
  ['paused', 'Whether the queue is paused', ({ paused }) => Number(paused)],
];

export async function statsOfAllQueues(inspector: QueueInspector): Promise<QueueStats[]> {
  return Promise.all((await inspector.queues()).map((queue) => inspector.stats(queue)));
}

/** Both apps report these, so that a backlog still shows when every processor is down. */
export function addQueueGauges(metrics: Metrics, inspector: QueueInspector): void {
  // The gauges of one scrape are read at once, and share one look at Redis.
  let reading: Promise<QueueStats[]> | undefined;
  const readAll = (): Promise<QueueStats[]> =>
    (reading ??= statsOfAllQueues(inspector).finally(() => (reading = undefined)));

  for (const [name, help, read] of GAUGES) {
    metrics.gauge(`paybelt_queue_${name}`, help, ['queue'], async (gauge) => {
      for (const stats of await readAll()) gauge.set({ queue: stats.queue }, read(stats));
    });
  }
  metrics.gauge('paybelt_redis_memory_ratio', 'Used memory over maxmemory', ['server'], async (gauge) => {
    for (const { address, usedMemory, maxMemory } of await inspector.servers()) {
      if (maxMemory) gauge.set({ server: address }, usedMemory / maxMemory);
    }
  });
}
