import type { FastifyInstance, onResponseHookHandler } from 'fastify';
import type { Metric } from 'prom-client';
import { DURATION_BUCKETS, type Metrics } from '#platform';

const NAME = 'paybelt_http_request_duration_seconds';

interface Series {
  labels: { method: string; route: string; status: number };
  /** For each bucket by itself, and last for what is slower than all. */
  counts: number[];
  sum: number;
}

/**
 * A histogram of answer times. prom-client's own checks and hashes the labels at every observation, which
 * showed in the main benchmark; here each route holds its series, and a request adds to two numbers.
 */
export function timeRequests(fastify: FastifyInstance, metrics: Metrics): void {
  const all: Series[] = [];
  const head = { name: NAME, help: 'Time from the start of a request to its answer', type: 'histogram' };
  const histogram = { ...head, get: () => ({ ...head, values: all.flatMap(samplesOf) }) };
  metrics.registry.registerMetric(histogram as unknown as Metric);

  fastify.addHook('onRoute', (route) => {
    const byStatus = new Map<number, Series>();
    const observe: onResponseHookHandler = (_, { statusCode: status, elapsedTime }, done) => {
      let series = byStatus.get(status);
      if (!series) {
        const labels = { method: String(route.method), route: route.url, status };
        series = { labels, counts: [...DURATION_BUCKETS, Infinity].map(() => 0), sum: 0 };
        byStatus.set(status, series);
        all.push(series);
      }
      const seconds = elapsedTime / 1000;
      let bucket = 0;
      while (bucket < DURATION_BUCKETS.length && seconds > DURATION_BUCKETS[bucket]) bucket++;
      series.counts[bucket]++;
      series.sum += seconds;
      done();
    };
    route.onResponse = [route.onResponse ?? [], observe].flat();
  });
}

function samplesOf({ labels, counts, sum }: Series): object[] {
  let total = 0;
  const buckets = counts.map((count, index) => ({
    metricName: `${NAME}_bucket`,
    labels: { ...labels, le: DURATION_BUCKETS[index] ?? '+Inf' },
    value: (total += count),
  }));
  return [
    ...buckets,
    { metricName: `${NAME}_sum`, labels, value: sum },
    { metricName: `${NAME}_count`, labels, value: total },
  ];
}
