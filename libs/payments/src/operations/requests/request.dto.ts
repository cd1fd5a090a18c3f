import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { IsBoolean, IsIn, IsOptional, ValidateIf } from 'class-validator';
import { FastValidation, PageQuery, Satisfies } from '#platform';
import { OPERATION_STATUSES, type OperationStatus } from '#topology';
import {
  METADATA_LIMITS,
  metadataProblem,
  opaqueObjectProblem,
  textOfAtMost,
} from '../../model/field-rules.js';
import { amountProblem } from '../../model/money.js';

const LONGEST_REASON = 500;
const OUTCOMES = ['succeeded', 'failed'];
const AMOUNT = { oneOf: [{ type: 'string' }, { type: 'number' }], example: '20.00' };
const REASON = { type: String, maxLength: LONGEST_REASON };

/** Only an absent amount means all. Null is refused, because that is how JSON writes NaN. */
function isGiven(_: object, amount: unknown): boolean {
  return amount !== undefined;
}

// The amounts must reach their check with the digits that were sent, which class-transformer would not keep.

@FastValidation()
export class CaptureDto {
  @ApiPropertyOptional({
    ...AMOUNT,
    description: 'The default is all that was authorized. The rest is released',
  })
  @ValidateIf(isGiven)
  @Satisfies(amountProblem)
  amount?: string | number;
}

export class CancelDto {
  @ApiPropertyOptional({ ...REASON, nullable: true })
  @IsOptional()
  @Satisfies(textOfAtMost(LONGEST_REASON))
  reason?: string | null;
}

@FastValidation()
export class RefundDto {
  @ApiPropertyOptional({ ...AMOUNT, description: 'The default is all that is left' })
  @ValidateIf(isGiven)
  @Satisfies(amountProblem)
  amount?: string | number;

  @ApiPropertyOptional({ ...REASON, nullable: true })
  @IsOptional()
  @Satisfies(textOfAtMost(LONGEST_REASON))
  reason?: string | null;

  @ApiPropertyOptional({
    type: 'object',
    nullable: true,
    maxProperties: METADATA_LIMITS.keys,
    additionalProperties: { type: 'string', maxLength: METADATA_LIMITS.valueLength },
  })
  @IsOptional()
  @Satisfies(metadataProblem)
  metadata?: Record<string, string> | null;
}

@FastValidation()
export class RefreshDto {
  @ApiPropertyOptional({
    type: 'object',
    nullable: true,
    additionalProperties: true,
    description: 'What the provider gave the return page, if its adapter needs that',
  })
  @IsOptional()
  @Satisfies(opaqueObjectProblem)
  details?: Record<string, unknown> | null;
}

export class ResolveRefundDto {
  @ApiProperty({ enum: OUTCOMES })
  @IsIn(OUTCOMES)
  status!: 'succeeded' | 'failed';

  @ApiProperty(REASON)
  @Satisfies(textOfAtMost(LONGEST_REASON))
  reason!: string;
}

export class ResolveDto extends ResolveRefundDto {
  @ApiPropertyOptional({
    description: 'Marks the payment as failed before the provider has confirmed its cancellation',
  })
  @IsOptional()
  @IsBoolean()
  force?: boolean;
}

export class RefundQuery extends PageQuery {
  @ApiProperty({ type: String, enum: OPERATION_STATUSES })
  @IsIn(OPERATION_STATUSES)
  status!: OperationStatus;
}
