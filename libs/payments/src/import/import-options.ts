import { ApiPropertyOptional } from '@nestjs/swagger';
import { Transform } from 'class-transformer';
import { IsBoolean, IsIn, IsOptional } from 'class-validator';
import { Satisfies, timeProblem, zoneProblem } from '#platform';
import { currencyProblem } from '../model/field-rules.js';
import { InLowerCase } from '../reading/payment-filter.js';
import type { DecimalMark } from '../model/written-amount.js';
import { mappingsProblem } from './columns.js';
import type { DateOrder } from './written-date.js';

const BOOLEANS: Record<string, boolean> = { true: true, false: false };

function encodingProblem(value: unknown): string | undefined {
  try {
    new TextDecoder(value as string);
    return undefined;
  } catch {
    return 'must be the name of an encoding, such as windows-1252 or utf-16le';
  }
}

/** What a file cannot say of itself. Each is a parameter of the route, and a flag of `paybelt import`. */
export class ImportOptions {
  @ApiPropertyOptional({ type: Boolean, description: 'Checks and counts the rows, and imports none' })
  @IsOptional()
  @Transform(({ value }) => BOOLEANS[String(value).toLowerCase()] ?? value)
  @IsBoolean()
  dry_run?: boolean;

  @ApiPropertyOptional({ type: [String], description: '`COLUMN=FIELD`, for a column that has another name' })
  @IsOptional()
  @Transform(({ value }) => [value].flat())
  @Satisfies(mappingsProblem)
  map?: string[];

  @ApiPropertyOptional({ description: 'For dates and times that name no zone', example: 'Europe/Berlin' })
  @IsOptional()
  @Satisfies(zoneProblem)
  timezone?: string;

  @ApiPropertyOptional({ enum: ['dmy', 'mdy'], description: 'Whether the day or the month comes first' })
  @IsOptional()
  @InLowerCase()
  @IsIn(['dmy', 'mdy'])
  date_order?: DateOrder;

  @ApiPropertyOptional({ enum: ['.', ','], description: 'The decimal mark' })
  @IsOptional()
  @IsIn(['.', ','], { message: 'decimal must be "." or ","' })
  decimal?: DecimalMark;

  @ApiPropertyOptional({ default: 'utf-8', example: 'windows-1252' })
  @IsOptional()
  @Satisfies(encodingProblem)
  encoding?: string;

  @ApiPropertyOptional({ description: 'For rows that name no currency' })
  @IsOptional()
  @Satisfies(currencyProblem)
  currency?: string;

  @ApiPropertyOptional({ description: 'For rows that have no date', example: '2027-01-31' })
  @IsOptional()
  @Satisfies(timeProblem)
  date?: string;
}
