import type { Interval } from './counted-rows.js';
import { DAY_SECONDS, QUARTER_HOUR_SECONDS, SPANS } from './payment-total.entity.js';

/** 1 for a part that is added, and -1 for one that is taken away. */
type Sign = 1 | -1;

export interface IntervalParts {
  /** Periods for which totals are kept. */
  periods: { span: number; period: number; sign: Sign }[];
  /** What is left, such as a piece of a quarter of an hour. These have to be counted from the rows. */
  remainders: (Interval & { sign: Sign })[];
}

/**
 * Splits an interval into few parts that add up to it exactly. It takes the UTC days between the midnights nearest
 * to its two ends, and corrects each end in ever shorter steps.
 */
export function splitInterval({ start, end }: Interval): IntervalParts {
  if (end - start < QUARTER_HOUR_SECONDS) return fromRowsAlone({ start, end });
  const parts: IntervalParts = { periods: [], remainders: [] };

  // Each of these adds the time from `from` to `to`, or takes it away if `to` is the earlier.
  function addPeriods(span: number, from: number, to: number): void {
    for (let time = Math.min(from, to); time < Math.max(from, to); time += span) {
      parts.periods.push({ span, period: time / span, sign: from < to ? 1 : -1 });
    }
  }
  function addRemainder(from: number, to: number): void {
    if (from === to) return;
    parts.remainders.push({ start: Math.min(from, to), end: Math.max(from, to), sign: from < to ? 1 : -1 });
  }

  let [from, to] = [nearest(start, DAY_SECONDS), nearest(end, DAY_SECONDS)];
  addPeriods(DAY_SECONDS, from, to);
  for (const span of SPANS.slice(1)) {
    addPeriods(span, nearest(start, span), from);
    addPeriods(span, to, nearest(end, span));
    [from, to] = [nearest(start, span), nearest(end, span)];
  }
  addRemainder(start, from);
  addRemainder(to, end);
  return parts;
}

export function fromRowsAlone(interval: Interval): IntervalParts {
  return { periods: [], remainders: [{ ...interval, sign: 1 }] };
}

function nearest(time: number, span: number): number {
  return Math.round(time / span) * span;
}
