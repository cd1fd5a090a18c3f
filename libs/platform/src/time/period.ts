import { ApiPropertyOptional } from '@nestjs/swagger';
import { IsOptional } from 'class-validator';
import type { DateTime, Zone } from 'luxon';
import { InvalidInputError } from '../errors.js';
import { Satisfies } from '../input/satisfies.js';
import { type ParsedTime, parseTime, parseZone, UTC } from './parse-time.js';
import { meaningsOfAbbreviation } from './zone-abbreviations.js';

const BOUND = 'A date or an ISO 8601 time, in `tz` unless it has a zone; inclusive';
const BAD_TIME = 'must be a date such as 2027-01-31, or a time such as 2027-01-31T09:30:00Z';
const BAD_ZONE = 'must be a time zone such as Europe/Berlin, or an offset such as +05:30';

export { meaningsOfAbbreviation };

export function timeProblem(value: unknown): string | undefined {
  return typeof value === 'string' && parseTime(value) ? undefined : BAD_TIME;
}

export function zoneProblem(value: unknown): string | undefined {
  if (typeof value !== 'string') return BAD_ZONE;
  if (parseZone(value)) return undefined;
  const zones = meaningsOfAbbreviation(value).map(({ zone }) => zone);
  return zones.length > 0
    ? `must be the name of a time zone and no abbreviation: try ${zones.join(' or ')}`
    : BAD_ZONE;
}

export class PeriodQuery {
  @ApiPropertyOptional({ description: BOUND })
  @IsOptional()
  @Satisfies(timeProblem)
  from?: string;

  @ApiPropertyOptional({ description: BOUND })
  @IsOptional()
  @Satisfies(timeProblem)
  to?: string;

  @ApiPropertyOptional({ description: 'A time zone, such as Europe/Berlin', default: 'UTC' })
  @IsOptional()
  @Satisfies(zoneProblem)
  tz?: string;
}

/** The moments from `start` up to, but not including, `end`. Both are whole seconds. */
export interface Period {
  start?: Date;
  end?: Date;
  zone: Zone;
}

/** `to` is inclusive: the period ends with the day or the second that it names. */
export function parsePeriod({ from, to, tz }: PeriodQuery): Period {
  const zone = tz ? (parseZone(tz) ?? refuse('tz', zoneProblem(tz)!)) : UTC;
  const start = from ? startOf(parseTime(from, zone) ?? refuse('from', BAD_TIME)) : undefined;
  const end = to ? endOf(parseTime(to, zone) ?? refuse('to', BAD_TIME)) : undefined;
  if (start && end && end <= start) refuse('to', 'is before from, so the period is empty');
  return { start, end, zone };
}

function startOf({ time }: ParsedTime): Date {
  return new Date(Math.min(...occurrencesOf(time)));
}

function endOf({ time, hasClock }: ParsedTime): Date {
  if (hasClock) return new Date(Math.max(...occurrencesOf(time)) + 1000);
  return new Date(Math.min(...occurrencesOf(time.plus({ days: 1 }).startOf('day'))));
}

/** When the clock is set back, a time of day happens twice, and a period takes in both. */
function occurrencesOf(time: DateTime): number[] {
  return time.startOf('second').getPossibleOffsets().map(Number);
}

function refuse(field: string, problem: string): never {
  throw InvalidInputError.forFields([{ pointer: `/${field}`, detail: `${field} ${problem}` }]);
}
