import { isISO8601 } from 'class-validator';

// Only spellings that start with the year, since 01/02/2027 has two meanings.
const DAY = /^([1-9]\d{3})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))(?:[T ](.+))?$/i;
// A "+" that was not escaped in the query arrives as a space.
const CLOCK = /^(\d\d?:\d\d)(:\d\d)?(?:\.\d+)? ?(?:Z|UTC|GMT|([-+ ])(\d\d):?(\d\d)?)?$/i;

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
  const [, year, ...parts] = DAY.exec(text.trim()) ?? [];
  const [month, date] = parts.filter(Boolean).map((part) => part.padStart(2, '0'));
  const day = `${year}-${month}-${date}`;
  const [, clock, seconds = '', sign, hours = '00', minutes = '00'] =
    CLOCK.exec(parts[4] ?? defaultClock) ?? [];
  if (!clock || !isISO8601(day, { strict: true })) return undefined;
  const time = new Date(
    `${day}T${clock.padStart(5, '0')}${seconds}${sign === '-' ? '-' : '+'}${hours}:${minutes}`,
  );
  return time.getUTCFullYear() <= 9999 ? time : undefined;
}
