import { performance } from 'node:perf_hooks';
import type { FastifyInstance, FastifyRequest, onSendHookHandler } from 'fastify';
import type { Metric } from 'prom-client';
import { DURATION_BUCKETS, type Metrics } from '#platform';

declare module 'fastify' {
  interface FastifyRequest {
    startedAt: number;
    /** 0 unless the request has begun to wait, as its client asked. */
    waitingSince: number;
  }
}

const NAME = 'paybelt_http_request_duration_seconds';

interface Series {
  labels: { method: string; route: string; status: number };
  /** For each bucket by itself, and last for what is slower than all. */
  counts: number[];
  sum: number;
}

/** Ends a request's measured time, because what follows is the wait that it asked for with `Prefer: wait`. */
export function leaveOutWait(request: FastifyRequest): void {
  request.waitingSince = performance.now();
}

/**
 * A histogram of answer times, on the path of every payment. prom-client's own hashes the labels at each
 * observation, and Fastify's onResponse adds and removes two listeners; here each route holds its series,
 * and a request adds to two numbers.
 */
export function timeRequests(fastify: FastifyInstance, metrics: Metrics): void {
  const all: Series[] = [];
  const head = { name: NAME, help: 'Time from the start of a request to its answer', type: 'histogram' };
  const histogram = { ...head, get: () => ({ ...head, values: all.flatMap(samplesOf) }) };
  metrics.registry.registerMetric(histogram as unknown as Metric);

  fastify.decorateRequest('startedAt', 0);
  fastify.decorateRequest('waitingSince', 0);
  fastify.addHook('onRequest', (request, _, done) => {
    request.startedAt = performance.now();
    done();
  });
  fastify.addHook('onRoute', (route) => {
    const byStatus = new Map<number, Series>();
    const observe: onSendHookHandler = ({ startedAt, waitingSince }, { statusCode: status }, _, done) => {
      let series = byStatus.get(status);
      if (!series) {
        const labels = { method: String(route.method), route: route.url, status };
        series = { labels, counts: [...DURATION_BUCKETS, Infinity].map(() => 0), sum: 0 };
        byStatus.set(status, series);
        all.push(series);
      }
      const seconds = ((waitingSince || performance.now()) - startedAt) / 1000;
      let bucket = 0;
      while (bucket < DURATION_BUCKETS.length && seconds > DURATION_BUCKETS[bucket]) bucket++;
      series.counts[bucket]++;
      series.sum += seconds;
      done();
    };
    route.onSend = [route.onSend ?? [], observe].flat();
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
