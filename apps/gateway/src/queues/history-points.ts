import type { HistoryPointView } from './status.dto.js';

type Figures = [enqueued: number, completed: number, backlog: number, oldestAgeMs: number];

export interface Sample {
  /** Milliseconds since 1970. */
  at: number;
  queues: Record<string, Figures>;
}

/** With more steps than this between two samples, nothing is known of the time between them. */
const GAP_STEPS = 3;

/** Turns samples, oldest first, into the points of a chart: for one queue or, without a name, for all. */
export function toPoints(samples: Sample[], stepMs: number, name?: string): HistoryPointView[] {
  return samples.flatMap((sample, index) => {
    const queues = Object.entries(sample.queues).filter(([queue]) => !name || queue === name);
    const before = samples[index - 1] as Sample | undefined;
    const isAfterGap = before && sample.at - before.at > GAP_STEPS * stepMs;
    // Messages move in batches, so a rate over less than half a step would jump about.
    const base = isAfterGap
      ? undefined
      : (samples.slice(Math.max(0, index - 2), index).findLast(({ at }) => sample.at - at >= stepMs / 2) ??
        before);
    const rate = (column: 0 | 1): number | null => {
      if (!base) return null;
      const rises = queues.map(([queue, figures]) => figures[column] - (base.queues[queue]?.[column] ?? 0));
      // A total that falls was reset, and what happened around that is lost.
      return rises.some((rise) => rise < 0) ? null : sum(rises) / ((sample.at - base.at) / 1000);
    };
    const point = {
      at: new Date(sample.at),
      intake: rate(0),
      throughput: rate(1),
      backlog: sum(queues.map(([, figures]) => figures[2])),
      oldest_age_ms: Math.max(0, ...queues.map(([, figures]) => figures[3])),
    };
    const unknown = { intake: null, throughput: null, backlog: null, oldest_age_ms: null };
    return isAfterGap ? [{ at: new Date(before.at + stepMs), ...unknown }, point] : [point];
  });
}

/** The later sample, with the greater backlog and age of the two, so that a coarse step hides no peak. */
export function withPeaksOf(earlier: Sample, later: Sample): Sample {
  const entries = Object.entries(later.queues).map(([queue, [enqueued, completed, backlog, age]]) => {
    const [, , earlierBacklog = 0, earlierAge = 0] = Object.hasOwn(earlier.queues, queue)
      ? earlier.queues[queue]
      : [];
    return [queue, [enqueued, completed, Math.max(backlog, earlierBacklog), Math.max(age, earlierAge)]];
  });
  return { at: later.at, queues: Object.fromEntries(entries) as Sample['queues'] };
}

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
