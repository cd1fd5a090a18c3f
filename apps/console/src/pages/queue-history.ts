import { useMemo, useRef } from 'preact/hooks';
import type { List, Queue } from '../api/types.js';

const KEPT_MS = 5 * 60_000;
/** Longer than this between two samples, and the tab was hidden or the gateway away. */
const GAP_MS = 10_000;
/** Messages move in batches, so a rate over a single second jumps about. */
const SAMPLES_PER_RATE = 3;

export interface Sample {
  at: number;
  queues: Queue[];
}

type Series = [number[], (number | null)[]];

export function useQueueHistory({
  data,
  dataUpdatedAt: at,
}: {
  data?: List<Queue>;
  dataUpdatedAt: number;
}): Sample[] {
  const samples = useRef<Sample[]>([]);
  return useMemo(() => {
    const recent = samples.current.filter((sample) => sample.at > at - KEPT_MS && sample.at < at);
    return (samples.current = data ? [...recent, { at, queues: data.data }] : []);
  }, [at]);
}

/** The four charts' data for one queue or, without a name, for all together. */
export function seriesOf(
  history: Sample[],
  name: string,
): Record<'intake' | 'throughput' | 'backlog' | 'age', Series> {
  const times = history.map(({ at }) => at / 1000);
  const column = (field: 'enqueued' | 'completed' | 'waiting' | 'oldest_age_ms'): number[][] =>
    history.map(({ queues }) =>
      queues.filter(({ queue }) => !name || queue === name).map((each) => each[field]),
    );
  const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
  const withGaps = (values: (number | null)[]): Series => [
    times,
    values.map((value, index) =>
      index > 0 && history[index].at - history[index - 1].at > GAP_MS ? null : value,
    ),
  ];
  // A total that falls was reset, with its Redis.
  const rates = (totals: number[]): (number | null)[] =>
    totals.map((total, index) => {
      const from = Math.max(0, index - SAMPLES_PER_RATE);
      return index === 0 || total < totals[from]
        ? null
        : (total - totals[from]) / (times[index] - times[from]);
    });
  return {
    intake: withGaps(rates(column('enqueued').map(sum))),
    throughput: withGaps(rates(column('completed').map(sum))),
    backlog: withGaps(column('waiting').map(sum)),
    age: withGaps(column('oldest_age_ms').map((ages) => Math.max(0, ...ages))),
  };
}
