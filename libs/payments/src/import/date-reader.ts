import type { Zone } from 'luxon';
import { meaningsOfAbbreviation, parseZone, UTC } from '#platform';
import { WallClock } from '../model/wall-clock.js';
import { Convention } from './convention.js';
import type { ImportOptions } from './import-options.js';
import { ImportProblem, quoted } from './import-problem.js';
import { type DateOrder, parseWrittenDate, type WrittenDate } from './written-date.js';
import { zonesNamed } from './written-zone.js';

/** The clock of whoever wrote the sheet may be this far ahead of ours. */
const CLOCK_SKEW_MS = 30_000;
/** Looking a zone up is slow, and a column that holds none must not fill the memory. */
const MOST_ZONES = 1000;
const ORDERS = { dmy: 'the day first', mdy: 'the month first', ymd: 'the year first' };

/** What a row says about when it was paid. Each part may be empty. */
export interface DateCells {
  date: string;
  time: string;
  zone: string;
}

export interface RowTime {
  /** In milliseconds since 1970. */
  moment: number;
  /** The moment under the file's own zone, or else under UTC. It is the same wherever the file is imported from. */
  asWritten: number;
}

/** Reads the dates of one file, and learns from them how the file writes dates. */
export class DateReader {
  /** Whether a date without a time of day was taken for a day in UTC. */
  assumedUtc = false;

  private readonly order: Convention<DateOrder>;
  private readonly defaultZone?: Zone;
  private readonly defaultClock: WallClock;
  private readonly clocksByName = new Map<string, WallClock[]>();

  constructor(
    private readonly options: ImportOptions,
    private readonly now: number,
  ) {
    this.order = new Convention('date_order', ORDERS, options.date_order);
    this.defaultZone = options.timezone ? parseZone(options.timezone) : undefined;
    this.defaultClock = new WallClock(this.defaultZone ?? UTC);
  }

  /** An empty date cell has the date of the option, if there is one. */
  read({ date, time, zone }: DateCells, line: number): RowTime | undefined | ImportProblem {
    const text = date || this.options.date?.trim();
    if (!text) return undefined;
    const written = this.parse(text, time);
    if (written instanceof ImportProblem) return written;
    const day = this.order.choose<number>(written.day, text, line);
    if (day instanceof ImportProblem) return day;
    const wallTime = day + (written.clock ?? 0);
    const zoneName = written.zone ?? zone;
    if (!zoneName && !this.defaultZone) {
      if (written.clock !== undefined) {
        const detail = `${quoted(`${text} ${time}`.trim())} names no time zone`;
        return new ImportProblem(detail, 'timezone', ['Europe/Berlin', 'UTC']);
      }
      this.assumedUtc = true;
    }
    const moment = zoneName ? this.inZone(wallTime, zoneName) : this.defaultClock.toMoment(wallTime);
    if (moment instanceof ImportProblem) return moment;
    if (moment > this.now + CLOCK_SKEW_MS) return new ImportProblem(`${quoted(text)} is in the future`);
    return { moment, asWritten: zoneName ? moment : wallTime };
  }

  private parse(date: string, time: string): WrittenDate | ImportProblem {
    const written = parseWrittenDate(date, this.now) ?? parseWrittenDate(date.normalize('NFKC'), this.now);
    if (!written) return new ImportProblem(unreadableDate(date));
    // A spreadsheet may write midnight after a date whose time is in the next column.
    if (!time || written.clock) return written;
    const { clock, zone = written.zone } =
      parseWrittenDate(`${written.clock === 0 ? '2000-01-01' : date} ${time}`.normalize('NFKC'), this.now) ??
      parseWrittenDate(time, this.now) ??
      {};
    if (clock !== undefined) return { day: written.day, clock, zone };
    return new ImportProblem(`${quoted(time)} is no time of day, such as 09:30 or 9:30:15 AM`);
  }

  /** Of an abbreviation's several meanings, the one counts that agrees with the zone of the option. */
  private inZone(wallTime: number, name: string): number | ImportProblem {
    const moments = this.clocksNamed(name).map((clock) => clock.toMoment(wallTime));
    if (moments.length === 1) return moments[0];
    if (moments.length === 0) {
      return new ImportProblem(`${quoted(name)} is no time zone, such as Europe/Berlin, CEST or +05:30`);
    }
    const byOption = this.defaultClock.toMoment(wallTime);
    if (this.defaultZone && moments.includes(byOption)) return byOption;
    const zones = meaningsOfAbbreviation(name).map(({ zone }) => zone);
    return new ImportProblem(`${quoted(name)} stands for several time zones: say which`, 'timezone', zones);
  }

  private clocksNamed(name: string): WallClock[] {
    let clocks = this.clocksByName.get(name);
    if (!clocks && this.clocksByName.size < MOST_ZONES) {
      this.clocksByName.set(name, (clocks = zonesNamed(name).map((zone) => new WallClock(zone))));
    }
    return clocks ?? [];
  }
}

function unreadableDate(text: string): string {
  return /^\d{5}(?:[.,]\d+)?$/.test(text)
    ? `${quoted(text)} looks like a spreadsheet's number for a date: format the column as a date, and save it again`
    : `${quoted(text)} is no date, such as 2027-01-31, 31.01.2027 09:30 or 1/31/2027 9:30 AM`;
}
