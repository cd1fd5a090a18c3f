import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { IsInt, IsString, Max, Min, ValidateIf } from 'class-validator';
import { STORED_STATUSES } from '#topology';
import { Satisfies, textOfAtMost } from '../field-rules.js';
import { parseId } from '../payment-id.js';
import { timeProblem } from './time-range.js';

export const DEFAULT_PAGE = 50;
const LARGEST_PAGE = 1000;
const TIME = 'A date or an ISO 8601 time, UTC unless it has a zone; inclusive';

/** A form sends its blank fields too. */
function UnlessBlank(): PropertyDecorator {
  return ValidateIf((_query, value) => value !== undefined && value !== '');
}

function statusProblem(value: unknown): string | undefined {
  const isKnown =
    typeof value === 'string' && STORED_STATUSES.some((status) => status === value.trim().toLowerCase());
  return isKnown ? undefined : `must be the status of a stored payment: ${STORED_STATUSES.join(', ')}`;
}

function cursorProblem(value: unknown): string | undefined {
  return typeof value === 'string' && parseId(value)
    ? undefined
    : 'must be the next_cursor of an earlier page';
}

export class PeriodQuery {
  @ApiPropertyOptional({ description: TIME })
  @UnlessBlank()
  @Satisfies(timeProblem)
  from?: string;

  @ApiPropertyOptional({ description: TIME })
  @UnlessBlank()
  @Satisfies(timeProblem)
  to?: string;
}

export class FilterQuery extends PeriodQuery {
  @ApiPropertyOptional({ enum: STORED_STATUSES })
  @UnlessBlank()
  @Satisfies(statusProblem)
  status?: string;

  @ApiPropertyOptional({ description: 'Exactly this reference' })
  @UnlessBlank()
  @IsString()
  payment_ref_no?: string;

  @ApiPropertyOptional({ description: 'In any letter case' })
  @UnlessBlank()
  @IsString()
  payment_mode?: string;
}

export class PageQuery extends FilterQuery {
  @ApiPropertyOptional({ default: DEFAULT_PAGE, minimum: 1, maximum: LARGEST_PAGE })
  @UnlessBlank()
  @Max(LARGEST_PAGE)
  @Min(1)
  @IsInt()
  limit?: number;

  @ApiPropertyOptional()
  @UnlessBlank()
  @Satisfies(cursorProblem)
  cursor?: string;
}

export class SearchQuery {
  @ApiProperty({ description: "An id, a reference, an idempotency key or a provider's id" })
  @Satisfies(textOfAtMost(300))
  q!: string;
}
