import { type Database, type Period, sqlValue } from '#platform';
import { WallClock } from '../model/wall-clock.js';
import { fromRowsAlone, splitInterval } from './interval-parts.js';
import { DAY_SECONDS, type Interval, intervalOf, type SumsTable } from './sums-table.js';

/** MySQL gives one statement one core, so a long period is read in parts. */
const STATEMENTS_AT_ONCE = 4;
/** How much of a date such as `2027-01-31` names each unit. */
const LABEL_LENGTHS = { day: 10, month: 7, period: 0 };

export interface SumsQuery {
  period: Period;
  /** Days and months are those of the period's zone. */
  unit: keyof typeof LABEL_LENGTHS;
  /** Some of the table's groups, at least one. */
  groupBy: string[];
  /** SQL about the table's groups. */
  where?: string;
  /** In place of the table's `rows`, a choice of them that an index finds. These are then added up one by one. */
  onlyRows?: SumsTable['rows'];
}

/** `label` is the day or the month. The other fields are the chosen groups and the table's sums. */
export type SumsRow = Record<string, string> & { label: string };

/** One day, month or whole period, and the intervals of it in which there may be rows. */
interface Unit {
  label: string;
  intervals: Interval[];
}

/** Newest first. The time that it takes depends on the number of days, and not on the number of rows. */
export async function readSums(database: Database, table: SumsTable, query: SumsQuery): Promise<SumsRow[]> {
  const units = (await unitsWithRows(database, table, query)).reverse();
  const step = Math.ceil(units.length / STATEMENTS_AT_ONCE);
  const reads: Promise<SumsRow[]>[] = [];
  for (let at = 0; at < units.length; at += step) {
    const some = units.slice(at, at + step);
    const rows = database.query<SumsRow[]>(sumsSql(table, some, query));
    reads.push(rows.then((all) => all.map(({ unit, ...row }) => ({ ...row, label: some[+unit].label }))));
  }
  return (await Promise.all(reads)).flat();
}

/** Oldest first. Days far from any row are left out, so a period of centuries costs no more than its rows do. */
async function unitsWithRows(database: Database, table: SumsTable, query: SumsQuery): Promise<Unit[]> {
  const { period, onlyRows } = query;
  const { start: first, end: last } = intervalOf(period);
  const utcDays = await database.query<{ period: number }[]>(
    onlyRows
      ? `SELECT DISTINCT FLOOR(moment / ${DAY_SECONDS}) AS period FROM (${onlyRows()}) AS chosen ORDER BY period`
      : `SELECT DISTINCT period FROM ${table.name} WHERE span = ${DAY_SECONDS}
         AND period BETWEEN ${Math.floor(first / DAY_SECONDS)} AND ${Math.floor(last / DAY_SECONDS)} ORDER BY period`,
  );
  const clock = new WallClock(period.zone);
  const startOfDay = (day: number): number => clock.toMoment(day * DAY_SECONDS * 1000) / 1000;
  const units: Unit[] = [];
  for (const day of new Set(utcDays.flatMap(({ period: each }) => [+each - 1, +each, +each + 1]))) {
    const [start, end] = [Math.max(startOfDay(day), first), Math.min(startOfDay(day + 1), last)];
    if (start >= end) continue;
    const label = new Date(day * DAY_SECONDS * 1000).toJSON().slice(0, LABEL_LENGTHS[query.unit]);
    if (units.at(-1)?.label !== label) units.push({ label, intervals: [] });
    const { intervals } = units.at(-1)!;
    if (intervals.at(-1)?.end === start) intervals.at(-1)!.end = end;
    else intervals.push({ start, end });
  }
  return units;
}

/** A unit is in one statement, so that what is added and what is taken away are read at the same moment. */
function sumsSql(table: SumsTable, units: Unit[], { groupBy, where = 'TRUE', onlyRows }: SumsQuery): string {
  const group = `unit, ${groupBy.join()}`;
  const sumUp = (source: string, sign: string | number, condition: string): string => `
    SELECT ${group}, ${table.sums.map((column) => `SUM(${sign} * ${column}) AS ${column}`).join()}
    FROM ${source} WHERE ${condition} GROUP BY ${group}`;

  const parts = units.flatMap(({ intervals }, unit) =>
    intervals.map((interval) => ({ unit, ...(onlyRows ? fromRowsAlone : splitInterval)(interval) })),
  );
  const periods = parts.flatMap(({ unit, periods }) =>
    periods.map(({ span, period, sign }) => [unit, span, period, sign]),
  );
  const columns = ['unit', 'span', 'period', 'sign'].map((name, index) => `${name} INT PATH '$[${index}]'`);
  const kept = `JSON_TABLE(${sqlValue(JSON.stringify(periods))}, '$[*]' COLUMNS (${columns.join()})) AS parts
    STRAIGHT_JOIN ${table.name} AS kept ON kept.span = parts.span AND kept.period = parts.period`;
  const counted = parts.flatMap(({ unit, remainders }) =>
    remainders.map(({ sign, ...interval }) =>
      sumUp(
        `(SELECT ${unit} AS unit) AS part CROSS JOIN (${(onlyRows ?? table.rows)(interval)}) AS counted`,
        sign,
        where,
      ),
    ),
  );
  const all = `(${[sumUp(kept, 'sign', where), ...counted].join(' UNION ALL ')}) AS sources`;
  const isNotEmpty = table.sums.map((column) => `SUM(sources.${column}) <> 0`).join(' OR ');
  return `${sumUp(all, 1, 'TRUE')} HAVING ${isNotEmpty} ORDER BY ${group}`;
}
