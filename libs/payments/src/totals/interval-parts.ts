import { DAY_SECONDS, type Interval, QUARTER_HOUR_SECONDS, SPANS } from './sums-table.js';

/** 1 for a part that is added, and -1 for one that is taken away. */
type Sign = 1 | -1;

export interface IntervalParts {
  /** Periods for which sums are kept. */
  periods: { span: number; period: number; sign: Sign }[];
  /** What is left, such as a piece of a quarter of an hour. These have to be counted from the rows. */
  remainders: (Interval & { sign: Sign })[];
}

/**
 * Splits an interval into few parts that add up to it exactly. It takes the UTC days that come nearest to it,
 * and corrects each end by ever shorter periods, and at last by single rows.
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

  let from = stepTowards(start, 0, DAY_SECONDS);
  let to = stepTowards(end, from, DAY_SECONDS);
  addPeriods(DAY_SECONDS, from, to);
  for (const span of SPANS.slice(1)) {
    const [nearerFrom, nearerTo] = [stepTowards(start, from, span), stepTowards(end, to, span)];
    addPeriods(span, nearerFrom, from);
    addPeriods(span, to, nearerTo);
    [from, to] = [nearerFrom, nearerTo];
  }
  addRemainder(start, from);
  addRemainder(to, end);
  return parts;
}

export function fromRowsAlone(interval: Interval): IntervalParts {
  return { periods: [], remainders: [{ ...interval, sign: 1 }] };
}

/** The point nearest to the goal that whole steps reach. Of two that are as near, the one with fewer steps. */
function stepTowards(goal: number, origin: number, step: number): number {
  const steps = Math.ceil(Math.abs(goal - origin) / step - 0.5);
  return origin + Math.sign(goal - origin) * steps * step;
}
