import { DateTime, FixedOffsetZone, IANAZone, type Zone } from 'luxon';

// Only spellings that start with the year are read, since 01/02/2027 has two meanings.
const DATE = /^([1-9]\d{3})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))(?:[T ](.+))?$/i;
const CLOCK = /^(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(.*)$/;
// A "+" that was not escaped in a query arrives as a space.
const OFFSET = /^ ?(?:Z|UTC|GMT|(?:UTC|GMT)?([-+ ])([01]?\d|2[0-3])(?::?([0-5]\d))?)$/i;
// `Intl` takes any three letters that Java once did, and reads BST as Dhaka and EST as Panama. Only the three
// European ones follow the summer time of the place that people mean by them.
const MISLEADING_NAME = /^(?!CET|EET|WET)[a-z]{3}$/i;

export const UTC: Zone = FixedOffsetZone.utcInstance;

export interface ParsedTime {
  /** For a date alone, the first moment of that day. */
  time: DateTime<true>;
  hasClock: boolean;
  /** Whether the text had a zone or an offset of its own. */
  hasZone: boolean;
}

/** Reads an IANA name in any letter case, `UTC`, or an offset such as `+05:30`, and no abbreviation such as `BST`. */
export function parseZone(text: string): Zone | undefined {
  const name = text.trim();
  const offset = parseOffset(text.trimEnd());
  if (offset || MISLEADING_NAME.test(name) || !IANAZone.isValidZone(name)) return offset;
  // Luxon keeps each spelling that it is given for ever, so it gets only the canonical one.
  return IANAZone.create(new Intl.DateTimeFormat('en', { timeZone: name }).resolvedOptions().timeZone);
}

/** Reads a date that starts with the year, with or without a time of day. `zone` applies if the text has none. */
export function parseTime(text: string, zone: Zone = UTC): ParsedTime | undefined {
  const date = DATE.exec(text.trim());
  const clock = date && CLOCK.exec(date[6] ?? '0:00');
  if (!date || !clock) return undefined;
  const [, hour, minute, second = '0', fraction = '', offset] = clock;
  const ownZone = offset ? parseOffset(offset) : zone;
  if (!ownZone) return undefined;
  const time = DateTime.fromObject(
    {
      year: Number(date[1]),
      month: Number(date[2] ?? date[4]),
      day: Number(date[3] ?? date[5]),
      hour: Number(hour),
      minute: Number(minute),
      second: Number(second),
      millisecond: Number(fraction.padEnd(3, '0').slice(0, 3)),
    },
    { zone: ownZone },
  );
  if (!time.isValid || time.toUTC().year > 9999) return undefined;
  return { time, hasClock: date[6] !== undefined, hasZone: offset !== '' };
}

function parseOffset(text: string): Zone | undefined {
  const match = OFFSET.exec(text);
  if (!match) return undefined;
  const [, sign, hours = 0, minutes = 0] = match;
  return FixedOffsetZone.instance((sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)));
}
