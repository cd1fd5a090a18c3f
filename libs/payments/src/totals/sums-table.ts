import type { Period } from '#platform';
import { toDateText } from '../model/payment-sql.js';

export const DAY_SECONDS = 86_400;
export const QUARTER_HOUR_SECONDS = 900;
const SECONDS_BEFORE_1970 = 62_167_219_200;
export const FIRST_SECOND = Date.UTC(1000, 0, 1) / 1000;
const LAST_SECOND = Date.UTC(9999, 11, 30) / 1000;

/**
 * Each row is counted once in a period of each of these lengths: its UTC day, its four hours, its hour and its
 * quarter hour. A day in any zone is then one UTC day, corrected by at most seven shorter periods at either end.
 * Period n of a span starts `n × span` seconds after the start of 1970.
 */
export const SPANS = [DAY_SECONDS, 4 * 3600, 3600, QUARTER_HOUR_SECONDS];

/** A table of the spans, for a join. */
export const SPANS_SQL = `(${SPANS.map((span) => `SELECT ${span} AS span`).join(' UNION ALL ')}) AS spans`;

/** The seconds since 1970 from `start` up to, but not including, `end`. */
export interface Interval {
  start: number;
  end: number;
}

export function intervalOf({ start, end }: Period): Interval {
  return {
    start: start ? +start / 1000 : FIRST_SECOND,
    end: Math.min(end ? +end / 1000 : Infinity, LAST_SECOND),
  };
}

/** A table of running sums. Its key is `span`, `period` and the groups, and it changes together with its rows. */
export interface SumsTable {
  name: string;
  /** The text columns by which rows are grouped. An empty text stands for no value. */
  groups: string[];
  /** The column that counts the rows, and then those that add up amounts. */
  sums: string[];
  /** A SELECT of the rows that are summed, with a `moment` in seconds since 1970, the groups and the sums. */
  rows(interval?: Interval): string;
}

/** A statement that adds to the table. `source` is VALUES or a SELECT, with `span`, `period`, the groups and the sums. */
export function addToSumsSql({ name, groups, sums }: SumsTable, source: string): string {
  const additions = sums.map((column) => `${name}.${column} = ${name}.${column} + VALUES(${column})`);
  return `INSERT INTO ${name} (span, period, ${groups.join()}, ${sums.join()}) ${source}
    ON DUPLICATE KEY UPDATE ${additions.join()}`;
}

/** A DATETIME column as seconds since 1970. UNIX_TIMESTAMP would end in 2038 and has no earlier years. */
export function secondsSql(column: string): string {
  return `(CAST(TO_SECONDS(${column}) AS SIGNED) - ${SECONDS_BEFORE_1970})`;
}

export function withinSql(column: string, interval?: Interval): string {
  if (!interval) return 'TRUE';
  const [start, end] = [interval.start, interval.end].map((seconds) => toDateText(new Date(seconds * 1000)));
  return `${column} >= '${start}' AND ${column} < '${end}'`;
}

/** The start of the quarter hour, in seconds since 1970. */
export function quarterHourOf(time: Date): number {
  return Math.floor(time.getTime() / (QUARTER_HOUR_SECONDS * 1000)) * QUARTER_HOUR_SECONDS;
}
