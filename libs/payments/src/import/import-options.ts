import { applyDecorators } from '@nestjs/common';
import { ApiPropertyOptional } from '@nestjs/swagger';
import { Transform } from 'class-transformer';
import { IsBoolean, IsIn, IsOptional, IsString } from 'class-validator';
import { Satisfies, timeProblem, zoneProblem } from '#platform';
import { currencyProblem, textOfAtMost } from '../model/field-rules.js';
import { InLowerCase } from '../reading/payment-filter.js';
import type { DecimalMark } from '../model/written-amount.js';
import { mappingsProblem } from './columns.js';
import { DATE_ORDERS, type DateOrder } from './written-date.js';

const BOOLEANS: Record<string, boolean> = { true: true, false: false };

function encodingProblem(value: unknown): string | undefined {
  try {
    new TextDecoder(value as string);
    return undefined;
  } catch {
    return 'must be the name of an encoding, such as windows-1252 or utf-16le';
  }
}

function Switch(description: string): PropertyDecorator {
  return applyDecorators(
    ApiPropertyOptional({ type: Boolean, description }),
    IsOptional(),
    Transform(({ value }) => BOOLEANS[String(value).toLowerCase()] ?? value),
    IsBoolean(),
  );
}

/** What a file cannot say of itself. Each is a parameter of the route, and a flag of `paybelt import`. */
export class ImportOptions {
  @Switch('Checks and counts the rows, and imports none')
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

  @ApiPropertyOptional({
    enum: DATE_ORDERS,
    description: 'Whether the day, the month or the year comes first',
  })
  @IsOptional()
  @InLowerCase()
  @IsIn(DATE_ORDERS)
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

  @ApiPropertyOptional({ description: 'For rows that name no payment mode', example: 'CASH' })
  @IsOptional()
  @Satisfies(textOfAtMost(255))
  mode?: string;

  @ApiPropertyOptional({
    type: [String],
    description: 'A status that means paid. With one, rows of any other unknown status are skipped',
  })
  @IsOptional()
  @Transform(({ value }) => [value].flat())
  @IsString({ each: true })
  paid_status?: string[];

  @Switch('Skips rows in which money goes out, or none moves, in place of refusing the file')
  skip_outgoing?: boolean;

  @Switch('Imports rows that match a stored payment only if their id, time, zone or currency is left aside')
  import_lookalikes?: boolean;
}
