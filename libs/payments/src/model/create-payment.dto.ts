import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { ArrayMaxSize, ArrayNotEmpty, IsArray, IsBoolean, IsOptional, ValidateIf } from 'class-validator';
import { FastValidation, NestedArray, Satisfies } from '#platform';
import {
  currencyProblem,
  expiryProblem,
  LONGEST_EXPIRY_SECONDS,
  oneOf,
  opaqueObjectProblem,
  keyProblem,
  LONGEST_KEY,
  LONGEST_URL,
  METADATA_LIMITS,
  metadataProblem,
  paymentDateProblem,
  paymentMethodProblem,
  referenceProblem,
  returnUrlProblem,
  textOfAtMost,
} from './field-rules.js';
import { amountProblem } from './money.js';

export const LARGEST_BATCH = 1000;

const NAME = {
  type: String,
  nullable: true,
  maxLength: 50,
  description: 'Required without payer_name or checkout.',
};

const OPTIONAL = { nullable: true, example: null };

function needsName({ payer_name, checkout }: CreatePaymentDto, name: unknown): boolean {
  return name != null || (payer_name ?? checkout) == null;
}

@FastValidation()
export class CreatePaymentDto {
  @ApiPropertyOptional({ ...NAME, example: 'JOHN' })
  @ValidateIf(needsName)
  @Satisfies(textOfAtMost(50))
  first_name?: string | null;

  @ApiPropertyOptional({ ...NAME, example: 'DOE' })
  @ValidateIf(needsName)
  @Satisfies(textOfAtMost(50))
  last_name?: string | null;

  @ApiPropertyOptional({
    ...OPTIONAL,
    type: String,
    maxLength: 255,
    description: 'A company, or a name that is not made of a first and a last one.',
  })
  @IsOptional()
  @Satisfies(textOfAtMost(255))
  payer_name?: string | null;

  @ApiProperty({ maxLength: 255, example: 'CASH' })
  @Satisfies(textOfAtMost(255))
  payment_mode!: string;

  @ApiProperty({ oneOf: [{ type: 'string', maxLength: 255 }, { type: 'integer' }], example: '-' })
  @Satisfies(referenceProblem)
  payment_ref_no!: string | number;

  @ApiProperty({
    oneOf: [{ type: 'string' }, { type: 'number' }],
    description: 'Above zero, with at most 13 digits before the point and 4 after. Never rounded.',
    example: '5000.25',
  })
  @Satisfies(amountProblem)
  amount!: string | number;

  @ApiPropertyOptional({
    type: String,
    nullable: true,
    description: 'ISO 4217, in any letter case',
    example: 'USD',
  })
  @IsOptional()
  @Satisfies(currencyProblem)
  currency?: string | null;

  @ApiPropertyOptional({
    type: 'object',
    nullable: true,
    maxProperties: METADATA_LIMITS.keys,
    additionalProperties: { type: 'string', maxLength: METADATA_LIMITS.valueLength },
    example: { order: '1001' },
  })
  @IsOptional()
  @Satisfies(metadataProblem)
  metadata?: Record<string, string> | null;

  @ApiPropertyOptional({
    ...OPTIONAL,
    type: String,
    description:
      'Charges through this provider. Needs currency, payment_method or checkout, and an idempotency key.',
  })
  @IsOptional()
  @Satisfies(textOfAtMost(32))
  provider?: string | null;

  @ApiPropertyOptional({ type: String, nullable: true, maxLength: 255, example: null })
  @IsOptional()
  @Satisfies(paymentMethodProblem)
  payment_method?: string | null;

  @ApiPropertyOptional({
    ...OPTIONAL,
    type: String,
    enum: ['automatic', 'manual', null],
    description: 'With manual, the payment stops at authorized until it is captured or canceled.',
  })
  @IsOptional()
  @Satisfies(oneOf('automatic', 'manual'))
  capture?: string | null;

  @ApiPropertyOptional({
    ...OPTIONAL,
    type: String,
    maxLength: LONGEST_URL,
    description: 'The payer is present, so the payment may stop at requires_action.',
  })
  @IsOptional()
  @Satisfies(returnUrlProblem)
  return_url?: string | null;

  @ApiPropertyOptional({
    ...OPTIONAL,
    type: String,
    format: 'date-time',
    description: 'Only without a provider. By default, when the payment is accepted.',
  })
  @IsOptional()
  @Satisfies(paymentDateProblem)
  payment_date?: string | null;

  @ApiPropertyOptional({
    ...OPTIONAL,
    oneOf: [{ type: 'string', maxLength: 255, nullable: true }, { type: 'integer' }],
    description: "Only one of a client's payments for an order can take money.",
  })
  @IsOptional()
  @Satisfies(referenceProblem)
  order_ref?: string | number | null;

  @ApiPropertyOptional({
    ...OPTIONAL,
    type: String,
    enum: ['hosted', 'embedded', null],
    description:
      "In place of payment_method: the payer pays on the provider's page or form. Needs return_url.",
  })
  @IsOptional()
  @Satisfies(oneOf('hosted', 'embedded'))
  checkout?: string | null;

  @ApiPropertyOptional({
    ...OPTIONAL,
    type: String,
    maxLength: LONGEST_URL,
    description: 'Where a payer who gives up a checkout goes.',
  })
  @IsOptional()
  @Satisfies(returnUrlProblem)
  cancel_url?: string | null;

  @ApiPropertyOptional({
    ...OPTIONAL,
    type: 'integer',
    minimum: 1,
    maximum: LONGEST_EXPIRY_SECONDS,
    description: 'After so many seconds, an unpaid checkout is canceled.',
  })
  @IsOptional()
  @Satisfies(expiryProblem)
  expires_in?: number | null;

  @ApiPropertyOptional({ ...OPTIONAL, type: Boolean, description: 'The payment gains saved_payment_method.' })
  @IsOptional()
  @IsBoolean()
  save_payment_method?: boolean | null;

  @ApiPropertyOptional({
    ...OPTIONAL,
    type: String,
    maxLength: 255,
    description: "The provider's id of the payer.",
  })
  @IsOptional()
  @Satisfies(textOfAtMost(255))
  customer?: string | null;

  @ApiPropertyOptional({
    ...OPTIONAL,
    type: 'object',
    additionalProperties: true,
    description: 'Goes to the provider. Each adapter lists the keys that it allows.',
  })
  @IsOptional()
  @Satisfies(opaqueObjectProblem)
  provider_options?: Record<string, unknown> | null;
}

/** A payment that has no header of its own: one of a batch, or one pushed straight to Redis. */
@FastValidation()
export class KeyedPaymentDto extends CreatePaymentDto {
  @ApiPropertyOptional({ type: String, nullable: true, maxLength: LONGEST_KEY, example: null })
  @IsOptional()
  @Satisfies(keyProblem)
  idempotency_key?: string | null;
}

@FastValidation()
export class CreateBatchDto {
  @ApiProperty({ type: [KeyedPaymentDto], minItems: 1, maxItems: LARGEST_BATCH })
  @NestedArray(() => KeyedPaymentDto)
  @ArrayMaxSize(LARGEST_BATCH)
  @ArrayNotEmpty()
  @IsArray()
  payments!: KeyedPaymentDto[];
}
