import { applyDecorators } from '@nestjs/common';
import { ApiProperty, ApiPropertyOptional, type ApiPropertyOptions } from '@nestjs/swagger';
import {
  ArrayMaxSize,
  ArrayNotEmpty,
  IsBoolean,
  IsIn,
  IsInt,
  IsOptional,
  isISO8601,
  IsString,
  Matches,
  Max,
  MaxLength,
  Min,
  ValidateBy,
} from 'class-validator';
import {
  DELIVERY_STATUSES,
  type DeliveryStatus,
  EVENT_TYPES,
  isUsablePattern,
  MAX_PAGE_SIZE,
} from '#webhooks';

export const PAYMENT_ID = /^pay_[0-9a-f]{40}$/i;
export const EVENT_ID = /^[\w-]{1,100}$/;
export const DEFAULT_OVERLAP_SECONDS = 86_400;
const MOMENT = /^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d))?$/;

function Optional(docs: ApiPropertyOptions, ...rules: PropertyDecorator[]): PropertyDecorator {
  return applyDecorators(ApiPropertyOptional(docs), IsOptional(), ...rules);
}

function Satisfies(validate: (value: unknown) => boolean, message: string, each = false): PropertyDecorator {
  return ValidateBy({ name: validate.name, validator: { validate } }, { message, each });
}

function isMoment(value: unknown): boolean {
  const text = typeof value === 'string' ? value.toUpperCase() : '';
  return MOMENT.test(text) && isISO8601(text, { strict: true }) && !Number.isNaN(Date.parse(text));
}

export class PageDto {
  @Optional({ default: 50 }, IsInt(), Min(1), Max(MAX_PAGE_SIZE))
  limit?: number;

  @Optional({}, Matches(/^\d{1,15}(-\d{1,14})?$/, { message: "cursor must be a page's next_cursor" }))
  cursor?: string;
}

export class WebhookFilterDto extends PageDto {
  @Optional({}, IsString())
  source?: string;

  @Optional({ description: 'Needs source' }, IsString())
  event_type?: string;

  @Optional({ description: 'Needs source' }, IsString())
  delivery_id?: string;

  @Optional({}, Matches(PAYMENT_ID, { message: "payment_id must be a payment's id" }))
  payment_id?: string;
}

export class DeliveryFilterDto extends PageDto {
  @Optional({ enum: DELIVERY_STATUSES }, IsIn(DELIVERY_STATUSES))
  status?: DeliveryStatus;
}

class EndpointDetailsDto {
  @Optional(
    { type: [String], example: ['payment.*'] },
    ArrayNotEmpty({ message: 'event_types must be a list such as ["payment.*"]' }),
    ArrayMaxSize(50),
    Satisfies(isUsablePattern, `event_types takes payment.* or any of ${EVENT_TYPES.join(', ')}`, true),
  )
  event_types?: string[];

  @Optional({ type: String, nullable: true }, IsString(), MaxLength(255))
  description?: string | null;
}

export class CreateEndpointDto extends EndpointDetailsDto {
  @ApiProperty({ example: 'https://example.com/hooks' })
  @IsString()
  url!: string;
}

export class UpdateEndpointDto extends EndpointDetailsDto {
  @Optional({}, IsString())
  url?: string;
}

export class RotateSecretDto {
  @Optional(
    { default: DEFAULT_OVERLAP_SECONDS, description: 'How long the old secret signs too' },
    IsInt(),
    Min(0),
    Max(30 * 86_400),
  )
  overlap_seconds?: number;
}

export class ReplayDto {
  @Optional({}, Matches(EVENT_ID, { message: "event_id must be an event's id" }))
  event_id?: string;

  @Optional(
    { example: '2027-01-31T09:00:00Z' },
    Satisfies(isMoment, 'since must be a date (UTC), or a time with its zone such as 2027-01-31T09:00:00Z'),
  )
  since?: string;

  @Optional({ default: false, description: 'With since: leave out what has arrived' }, IsBoolean())
  only_missed?: boolean;
}
