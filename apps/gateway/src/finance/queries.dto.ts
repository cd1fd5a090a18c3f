import { ApiProperty, ApiPropertyOptional, ApiQuery, IntersectionType } from '@nestjs/swagger';
import { IsIn, IsOptional } from 'class-validator';
import { InLowerCase, PaymentFilter, textOfAtMost } from '#payments';
import { PageQuery, PeriodQuery, Satisfies } from '#platform';

export class PaymentListQuery extends IntersectionType(PaymentFilter, PageQuery) {}

export class SearchQuery extends PageQuery {
  @ApiProperty({
    description:
      "A name, an amount or both, a reference, a metadata value, an id or its start, an idempotency key or a provider's id",
  })
  @Satisfies(textOfAtMost(500))
  q!: string;
}

export class TotalsQuery extends PeriodQuery {
  @ApiPropertyOptional({ enum: ['payment_mode'] })
  @IsOptional()
  @InLowerCase()
  @IsIn(['payment_mode'])
  group_by?: 'payment_mode';
}

/** Describes the filter `metadata[KEY]=value`, whose style a DTO's property cannot state. */
export function ApiMetadataFilter(): MethodDecorator {
  return ApiQuery({
    name: 'metadata',
    required: false,
    style: 'deepObject',
    explode: true,
    description: 'Exactly this value under this key, as in `metadata[order]=1001`',
    schema: { type: 'object', additionalProperties: { type: 'string' } },
  });
}
