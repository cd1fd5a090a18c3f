import { ApiProperty, ApiPropertyOptional, IntersectionType, PickType } from '@nestjs/swagger';
import { Transform } from 'class-transformer';
import { IsIn, IsOptional, IsString } from 'class-validator';
import { PageQuery, PeriodQuery, Satisfies } from '#platform';
import { parseId } from '../model/payment-id.js';
import { InLowerCase, PaymentFilter } from '../reading/payment-filter.js';
import { MOVEMENT_KINDS, type MovementKind } from './entities.js';

const TEXT = { type: String, nullable: true };
const SUM_GROUPS = ['day', 'month', 'kind', 'provider', 'client', 'payment_mode'] as const;

export class MovementView {
  @ApiProperty({ example: 'mov_5f2b6c0e9d1a47c38e0b7a52c4d9e6f1a3b8c7d0_0' }) id!: string;
  @ApiProperty({ type: String, enum: MOVEMENT_KINDS }) kind!: MovementKind;
  @ApiProperty({ example: '-12.5000', description: 'Money in is positive' }) amount!: string;
  @ApiProperty(TEXT) currency!: string | null;
  @ApiProperty({ format: 'date-time' }) booked_at!: string;
  @ApiProperty({ ...TEXT, description: 'Null for a fee that belongs to no payment' }) payment!: string | null;
  @ApiProperty(TEXT) payment_ref_no!: string | null;
  @ApiProperty(TEXT) payment_mode!: string | null;
  @ApiProperty(TEXT) provider!: string | null;
  @ApiProperty(TEXT) client!: string | null;
  @ApiProperty({ ...TEXT, description: 'The only field that is filled in later' }) payout!: string | null;
}

export class MovementSumView {
  @ApiPropertyOptional({ format: 'date', description: 'In the zone `tz`' }) day?: string;
  @ApiPropertyOptional({ example: '2027-01', description: 'In the zone `tz`' }) month?: string;
  @ApiProperty(TEXT) currency!: string | null;
  @ApiPropertyOptional({ type: String, enum: MOVEMENT_KINDS }) kind?: MovementKind;
  @ApiPropertyOptional(TEXT) provider?: string | null;
  @ApiPropertyOptional(TEXT) client?: string | null;
  @ApiPropertyOptional(TEXT) payment_mode?: string | null;
  @ApiProperty({ type: 'integer' }) count!: number;
  @ApiProperty({ example: '5000.2500' }) amount!: string;
}

export class MovementFilter extends IntersectionType(
  PeriodQuery,
  PickType(PaymentFilter, ['currency', 'client', 'provider']),
) {
  @ApiPropertyOptional({ enum: MOVEMENT_KINDS })
  @IsOptional()
  @InLowerCase()
  @IsIn(MOVEMENT_KINDS)
  kind?: MovementKind;

  @ApiPropertyOptional({ description: "A payment's id" })
  @IsOptional()
  @Satisfies((value) => (typeof value === 'string' && parseId(value) ? undefined : "must be a payment's id"))
  payment?: string;

  @ApiPropertyOptional({ description: "A payout's id" })
  @IsOptional()
  @IsString()
  payout?: string;
}

export class MovementListQuery extends IntersectionType(MovementFilter, PageQuery) {}

export class MovementSumsQuery extends MovementFilter {
  @ApiPropertyOptional({ type: String, description: `Any of ${SUM_GROUPS.join(', ')}, separated by commas` })
  @IsOptional()
  @Transform(({ value }) =>
    String(value)
      .toLowerCase()
      .match(/[^\s,]+/g),
  )
  @IsIn(SUM_GROUPS, { each: true })
  group_by?: (typeof SUM_GROUPS)[number][];
}
