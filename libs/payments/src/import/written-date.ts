import { Info } from 'luxon';
import { fold } from '../model/words.js';

export type DateOrder = 'dmy' | 'mdy';

/** The start of a day, in milliseconds as if its zone were UTC, under each order in which the text can be read. */
export type WrittenDay = Partial<Record<DateOrder, number>> & {
  /** True for `26-01-13`, whose year may come first, so that it proves nothing about the order. */
  isUnsure?: boolean;
};

export interface WrittenDate {
  day: WrittenDay;
  /** Milliseconds since midnight, in whole seconds. */
  clock?: number;
  /** Milliseconds ahead of UTC, if the text says. */
  offset?: number;
}

const CLOCK =
  /^(.*?\d日?)(?:T|,? +(?:at +)?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? *(?:([AP])\.?M\.?)? *(Z|UTC|GMT)?(?:([-+])(\d\d?):?(\d\d)?)?$/i;
const YEAR_FIRST = /^(\d{4})(?:[-/. 年] ?(\d\d?)[-/. 月] ?(\d\d?)[.日]?|(\d\d)(\d\d))$/;
const YEAR_LAST = /^(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\.?$/;
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +/;
const DAY_AND_NAME =
  /^(?<day>\d\d?)(?:st|nd|rd|th|er)?(?: de | of |[-/. ]*)(?<name>[a-z]+)(?: de |[-/., ]*)(?<year>\d{4}|\d\d)$/;
const NAME_AND_DAY = /^(?<name>[a-z]+)[-/. ]+(?<day>\d\d?)(?:st|nd|rd|th)?[-/, ]+(?<year>\d{4}|\d\d)$/;
const LANGUAGES = ['en', 'de', 'fr', 'es', 'it', 'nl', 'pt'];

let monthNames: string[][] | undefined;
// The rows of a sheet mostly have the day of the row before.
let latest: { text?: string; day?: WrittenDay } = {};

/** Reads a date, with or without a time of day, as spreadsheets and people spell it. */
export function parseWrittenDate(cell: string): WrittenDate | undefined {
  if (cell.length > 60) return undefined;
  const text = cell.replace(/[\u00a0\u202f]/g, ' ');
  const [, dayText = text, hours, minutes, seconds = '0', half, utc, sign, offsetHours, offsetMinutes = '0'] =
    CLOCK.exec(text) ?? [];
  if (latest.text !== dayText) latest = { text: dayText, day: parseDay(dayText) };
  const { day } = latest;
  if (!day || hours === undefined) return day && { day };

  if (+hours > (half ? 12 : 23) || +minutes > 59 || +seconds > 59) return undefined;
  if (sign && (+offsetHours > 23 || +offsetMinutes > 59)) return undefined;
  const hour = half ? (+hours % 12) + (half.toUpperCase() === 'P' ? 12 : 0) : +hours;
  const clock = ((hour * 60 + +minutes) * 60 + +seconds) * 1000;
  if (!sign) return { day, clock, offset: utc ? 0 : undefined };
  return { day, clock, offset: (sign === '-' ? -60_000 : 60_000) * (+offsetHours * 60 + +offsetMinutes) };
}

function parseDay(text: string): WrittenDay | undefined {
  const [, first, separator, second, year] = YEAR_LAST.exec(text) ?? [];
  if (year !== undefined) {
    const [dmy, mdy] = [startOfDay(year, +second, +first), startOfDay(year, +first, +second)];
    return (dmy ?? mdy) === undefined
      ? undefined
      : { dmy, mdy, isUnsure: separator === '-' && year.length === 2 };
  }
  const start = withYearFirst(text) ?? withMonthName(fold(text).replace(WEEKDAY, ''));
  return start === undefined ? undefined : { dmy: start, mdy: start };
}

function withYearFirst(text: string): number | undefined {
  const parts = YEAR_FIRST.exec(text);
  return parts ? startOfDay(parts[1], +(parts[2] ?? parts[4]), +(parts[3] ?? parts[5])) : undefined;
}

/** A name may be cut short, as long as it starts only one month in all of the languages. */
function withMonthName(text: string): number | undefined {
  const parts = (DAY_AND_NAME.exec(text) ?? NAME_AND_DAY.exec(text))?.groups;
  if (!parts || parts.name.length < 3) return undefined;
  monthNames ??= LANGUAGES.map((locale) => Info.months('long', { locale }).map(fold));
  const name = parts.name === 'mrz' || parts.name === 'mrt' ? 'mar' : parts.name;
  const months = new Set(
    monthNames.flatMap((names) => names.flatMap((each, index) => (each.startsWith(name) ? index + 1 : []))),
  );
  return months.size === 1 ? startOfDay(parts.year, [...months][0], +parts.day) : undefined;
}

/** Two digits mean a year from 1970 to 2069. */
function startOfDay(yearText: string, month: number, day: number): number | undefined {
  const year = yearText.length === 2 ? +yearText + (+yearText < 70 ? 2000 : 1900) : +yearText;
  const date = new Date(Date.UTC(year, month - 1, day));
  const exists = year > 1000 && date.getUTCMonth() === month - 1 && date.getUTCDate() === day;
  return exists ? date.getTime() : undefined;
}
