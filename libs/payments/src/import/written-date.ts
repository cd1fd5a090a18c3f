import { Info } from 'luxon';
import { fold } from '../model/words.js';

export const DATE_ORDERS = ['dmy', 'mdy', 'ymd'] as const;
export type DateOrder = (typeof DATE_ORDERS)[number];

/** The start of a day, in milliseconds as if its zone were UTC, under each order in which the text can be read. */
export type WrittenDay = Partial<Record<DateOrder, number>>;

export interface WrittenDate {
  day: WrittenDay;
  /** Milliseconds since midnight, in whole seconds. */
  clock?: number;
  /** What follows the time of day, which should name a zone: `Z`, `+05:30` or `CEST`. */
  zone?: string;
}

const YEAR_MS = 366 * 86_400_000;
const CLOCK =
  /^(.*?\d[.日]?)(?:T|,? +(?:at +|um +)?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? *(?:([AP])\.?M\b\.?|Uhr)? *(?:\((.+)\)|([-+A-Z].*))?$/i;
const YEAR_FIRST = /^(\d{4})(?:[-/. 年] ?(\d\d?)[-/. 月] ?(\d\d?)[.日]?|(\d\d)(\d\d))$/;
const THREE_NUMBERS = /^(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\.?$/;
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +/;
const DAY_AND_NAME =
  /^(?<day>\d\d?)(?:st|nd|rd|th|er)?(?: de | of |[-/. ]*)(?<name>[a-z]+)(?: de |[-/., ]*)(?<year>\d{4}|\d\d)$/;
const NAME_AND_DAY = /^(?<name>[a-z]+)[-/. ]+(?<day>\d\d?)(?:st|nd|rd|th)?[-/, ]+(?<year>\d{4}|\d\d)$/;
const LANGUAGES = ['en', 'de', 'fr', 'es', 'it', 'nl', 'pt'];

let monthNames: string[][] | undefined;
// The rows of a sheet mostly have the day of the row before.
let latest: { text?: string; now?: number; day?: WrittenDay } = {};

/** Reads a date, with or without a time of day, as spreadsheets and people spell it. */
export function parseWrittenDate(cell: string, now: number): WrittenDate | undefined {
  if (cell.length > 80) return undefined;
  const text = cell.replace(/[\u00a0\u202f]/g, ' ');
  const [, dayText = text, hours, minutes, seconds = '0', half, inBrackets, zone] = CLOCK.exec(text) ?? [];
  if (latest.text !== dayText || latest.now !== now)
    latest = { text: dayText, now, day: parseDay(dayText, now) };
  const { day } = latest;
  if (!day || hours === undefined) return day && { day };

  if (+hours > (half ? 12 : 23) || +minutes > 59 || +seconds > 59) return undefined;
  const hour = half ? (+hours % 12) + (half.toUpperCase() === 'P' ? 12 : 0) : +hours;
  return { day, clock: ((hour * 60 + +minutes) * 60 + +seconds) * 1000, zone: inBrackets ?? zone };
}

function parseDay(text: string, now: number): WrittenDay | undefined {
  const [, first, , second, third] = THREE_NUMBERS.exec(text) ?? [];
  if (third === undefined) {
    const start = withYearFirst(text) ?? withMonthName(fold(text).replace(WEEKDAY, ''));
    return start === undefined ? undefined : { dmy: start, mdy: start, ymd: start };
  }
  const day: WrittenDay = {
    dmy: startOfDay(third, +second, +first),
    mdy: startOfDay(third, +first, +second),
    ymd:
      /^\d{6}$/.test(first + second + third) && third.length === 2
        ? startOfDay(first, +second, +third)
        : undefined,
  };
  // In 2027, nobody means 2031 by `31/01/26`. A slip of a few months must not settle the order, so it stays a reading.
  const likely = DATE_ORDERS.filter((order) => (day[order] ?? Infinity) < now + YEAR_MS);
  if (likely.length > 0) return Object.fromEntries(likely.map((order) => [order, day[order]]));
  return (day.dmy ?? day.mdy ?? day.ymd) === undefined ? undefined : day;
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
