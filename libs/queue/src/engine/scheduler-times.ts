import { Cron } from 'croner';

interface Bounds {
  /** The first occurrence is not before this moment. */
  startDate?: Date | number;
  /** Nothing is enqueued after this moment. */
  endDate?: Date | number;
  /** How many occurrences are enqueued in all. A skipped one does not count. */
  limit?: number;
}

/** `every` is in milliseconds. A cron expression has five fields, or six with seconds first; its zone defaults to UTC. */
export type Repeat = ({ every: number } | { cron: string; timezone?: string }) & Bounds;

/** As it is stored, with moments in milliseconds since 1970. */
export type StoredRepeat = Repeat & { startDate?: number; endDate?: number };

const REPEAT_OPTIONS = ['every', 'cron', 'timezone', 'startDate', 'endDate', 'limit'];

export function checkRepeat(repeat: Repeat): StoredRepeat {
  const given = Object.fromEntries(Object.entries(repeat).filter(([, value]) => value !== undefined));
  const unknown = Object.keys(given).find((name) => !REPEAT_OPTIONS.includes(name));
  if (unknown)
    throw new TypeError(`A schedule has no option "${unknown}"; it takes ${REPEAT_OPTIONS.join(', ')}`);
  if ('cron' in given === 'every' in given) throw new TypeError('A schedule takes either every or cron');
  for (const name of ['every', 'limit']) {
    if (name in given && !(Number.isSafeInteger(given[name]) && Number(given[name]) >= 1))
      throw new RangeError(`${name} must be a whole number from 1`);
  }
  for (const name of ['startDate', 'endDate']) {
    if (!(name in given)) continue;
    const moment: unknown = given[name]?.valueOf();
    if (!Number.isSafeInteger(moment))
      throw new TypeError(`${name} must be a Date or milliseconds since 1970`);
    given[name] = moment as number;
  }
  return given as StoredRepeat;
}

/** Null if the expression matches no date. It ignores the end and the limit. */
export function firstOccurrence(repeat: StoredRepeat, now: number): number | null {
  const { startDate = now } = repeat;
  if (startDate <= now) return nextOccurrence(repeat, startDate, now);
  return 'cron' in repeat ? nextOccurrence(repeat, startDate, startDate - 1) : startDate;
}

/** The first occurrence after `now`, in the rhythm of the one at `last`. */
export function nextOccurrence(repeat: StoredRepeat, last: number, now: number): number | null {
  if ('every' in repeat) return last + repeat.every * (Math.floor((now - last) / repeat.every) + 1);
  const cron = new Cron(repeat.cron, { timezone: repeat.timezone ?? 'UTC' });
  return cron.nextRun(new Date(now))?.getTime() ?? null;
}

export function isWithinBounds(
  { endDate = Infinity, limit = Infinity }: StoredRepeat,
  at: number,
  runs: number,
): boolean {
  return at <= endDate && runs < limit;
}
