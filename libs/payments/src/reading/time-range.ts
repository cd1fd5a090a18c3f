import { isISO8601 } from 'class-validator';

// A "+" that was not escaped in the query arrives as a space.
const TIME = /^([1-9]\d{3}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(?:\.\d+)?(Z|[-+ ]\d\d:?\d\d)?)?$/i;

export function timeProblem(value: unknown): string | undefined {
  const isValid = typeof value === 'string' && parseTime(value, '00:00') !== undefined;
  return isValid ? undefined : 'must be a date such as 2027-01-31, or a time such as 2027-01-31T09:30:00Z';
}

/** The first second that a date or time covers. Without a zone it is UTC. */
export function startOf(text: string): Date {
  return parseTime(text, '00:00:00')!;
}

/** The last second that a date or time covers. */
export function endOf(text: string): Date {
  return parseTime(text, '23:59:59')!;
}

function parseTime(text: string, defaultClock: string): Date | undefined {
  const [, day, clock = defaultClock, seconds = '', zone = 'Z'] = TIME.exec(text.trim()) ?? [];
  if (!isISO8601(day, { strict: true })) return undefined;
  const time = new Date(`${day}T${clock}${seconds}${zone.toUpperCase().replace(' ', '+')}`);
  return time.getUTCFullYear() <= 9999 ? time : undefined;
}
