import type { Zone } from 'luxon';

const DAY_MS = 86_400_000;

/**
 * Turns the times on a zone's clocks into moments. Luxon asks `Intl` several times for each one, which is too slow
 * for every row of an import or every day of a year, so this remembers the offset of each day.
 */
export class WallClock {
  private readonly offsetsByDay = new Map<number, number>();

  constructor(private readonly zone: Zone) {}

  /**
   * `wallTime` is the time on the clock, counted in milliseconds as if the zone were UTC. Of a time that happens
   * twice, this gives the first. One that is skipped is read as if the clock had not been set forward yet.
   */
  toMoment(wallTime: number): number {
    const day = Math.floor(wallTime / DAY_MS);
    const before = this.offsetOfDay(day - 1);
    const after = this.offsetOfDay(day + 2);
    if (before === after) return wallTime - before;
    const offset = [before, after].find((each) => this.offsetAt(wallTime - each) === each);
    return wallTime - (offset ?? before);
  }

  private offsetOfDay(day: number): number {
    let offset = this.offsetsByDay.get(day);
    if (offset === undefined) this.offsetsByDay.set(day, (offset = this.offsetAt(day * DAY_MS)));
    return offset;
  }

  private offsetAt(moment: number): number {
    return Math.round(this.zone.offset(moment) * 60) * 1000;
  }
}
