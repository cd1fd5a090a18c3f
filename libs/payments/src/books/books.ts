import { Injectable } from '@nestjs/common';
import { ApiProperty, PickType } from '@nestjs/swagger';
import { LessThan } from 'typeorm';
import {
  Clock,
  ConflictError,
  Database,
  InvalidInputError,
  parsePeriod,
  parseTime,
  PeriodQuery,
  Satisfies,
} from '#platform';
import { SuspectPeriods } from '../recovery/index.js';
import { Commits } from '../storage/index.js';
import { QUARTER_HOUR_SECONDS } from '../totals/sums-table.js';
import { BooksRow } from './entities.js';

const TEXT = { type: String, nullable: true };

export class CloseBooksDto extends PickType(PeriodQuery, ['tz']) {
  @ApiProperty({ format: 'date', description: 'The last day to close, in `tz`. It must be over' })
  @Satisfies((value) =>
    typeof value === 'string' && parseTime(value)?.hasClock === false
      ? undefined
      : 'must be a date such as 2027-01-31',
  )
  through!: string;
}

/** Every field is null until the first closing. */
export class BooksView {
  @ApiProperty({ ...TEXT, format: 'date', description: 'The last closed day, in `tz`' }) through!:
    string | null;
  @ApiProperty(TEXT) tz!: string | null;
  @ApiProperty({ ...TEXT, format: 'date-time', description: 'The first open moment' }) open_from!:
    string | null;
  @ApiProperty({ ...TEXT, format: 'date-time' }) closed_at!: string | null;
}

/** Closes periods. Nothing opens one again. */
@Injectable()
export class Books {
  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
    private readonly suspectPeriods: SuspectPeriods,
    private readonly clock: Clock,
  ) {}

  async state(): Promise<BooksView> {
    return toView(await this.database.run((manager) => manager.findOneByOrFail(BooksRow, { id: 1 })));
  }

  /** Whether no movement can be booked before this moment any more. */
  async isClosedUntil(end: Date | undefined): Promise<boolean> {
    const { open_from } = await this.state();
    return end !== undefined && open_from !== null && end <= new Date(open_from);
  }

  /** Closing through the same moment again changes nothing. */
  async close({ through, tz }: CloseBooksDto): Promise<BooksView> {
    const period = parsePeriod({ to: through, tz });
    const [end, now] = [period.end!, new Date(await this.clock.sync())];
    if (end > now) refuse('through', 'must be a day that is over');
    if ((+end / 1000) % QUARTER_HOUR_SECONDS !== 0)
      refuse('tz', 'must differ from UTC by whole quarters of an hour');
    // If MySQL has lost commits, this puts them back or opens a suspect period.
    await this.commits.sync();
    const suspect = (await this.suspectPeriods.open()).find(({ starts_at }) => starts_at < end);
    if (suspect) {
      throw new ConflictError(
        `Movements may be missing from ${suspect.starts_at.toISOString()} on: close the suspect period ${suspect.id} first`,
        { code: 'suspect_period_open' },
      );
    }
    const closing = {
      closed_until: String(+end / 1000),
      through: parseTime(through)!.time.toISODate(),
      tz: period.zone.name,
    };
    await this.commits.transaction((manager) =>
      manager.update(
        BooksRow,
        { closed_until: LessThan(closing.closed_until) },
        { ...closing, closed_at: now },
      ),
    );
    const state = await this.state();
    if (state.open_from === end.toISOString()) return state;
    throw new ConflictError(
      `The books are closed through ${state.through} already, and cannot be opened again`,
      {
        code: 'books_already_closed',
      },
    );
  }
}

function toView({ closed_until, through, tz, closed_at }: BooksRow): BooksView {
  const open_from = closed_at && new Date(Number(closed_until) * 1000).toISOString();
  return { through, tz, open_from, closed_at: closed_at?.toISOString() ?? null };
}

function refuse(field: string, problem: string): never {
  throw InvalidInputError.forFields([{ pointer: `/${field}`, detail: `${field} ${problem}` }]);
}
