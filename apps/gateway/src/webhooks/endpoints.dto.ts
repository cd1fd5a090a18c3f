import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { IsBoolean, IsIn, IsInt, IsOptional, IsString, Matches, Max, MaxLength, Min } from 'class-validator';
import { PageQuery, parseTime, Satisfies } from '#platform';
import {
  DELIVERY_STATUSES,
  type DeliveryStatus,
  eventTypesProblem,
  headerChangesProblem,
  headersProblem,
  topicsProblem,
} from '#webhooks';

export const DEFAULT_OVERLAP_SECONDS = 86_400;

export class DeliveryFilterDto extends PageQuery {
  @ApiPropertyOptional({ enum: DELIVERY_STATUSES })
  @IsOptional()
  @IsIn(DELIVERY_STATUSES)
  status?: DeliveryStatus;
}

class EndpointDetailsDto {
  @ApiPropertyOptional({ type: [String], example: ['payment.*', 'refund.*'] })
  @IsOptional()
  @Satisfies(eventTypesProblem)
  event_types?: string[];

  @ApiPropertyOptional({
    type: [String],
    nullable: true,
    example: ['stripe.#'],
    description:
      'The received webhooks to forward, by `<source>.<event type>`. With it, event_types defaults to none',
  })
  @IsOptional()
  @Satisfies(topicsProblem)
  webhook_topics?: string[] | null;

  @ApiPropertyOptional({ type: String, nullable: true })
  @IsOptional()
  @MaxLength(255)
  @IsString()
  description?: string | null;

  @ApiPropertyOptional({
    type: 'object',
    additionalProperties: { type: 'string' },
    nullable: true,
    description:
      'Sent with each call. They are stored encrypted and never shown. A change replaces all of them',
  })
  @IsOptional()
  @Satisfies(headersProblem)
  headers?: Record<string, string> | null;
}

export class CreateEndpointDto extends EndpointDetailsDto {
  @ApiProperty({ example: 'https://example.com/hooks' })
  @IsString()
  url!: string;
}

export class UpdateEndpointDto extends EndpointDetailsDto {
  @ApiPropertyOptional()
  @IsOptional()
  @IsString()
  url?: string;

  @ApiPropertyOptional({
    type: 'object',
    additionalProperties: { type: 'string', nullable: true },
    description: 'Sets these headers, removes those that are null, and keeps all others',
  })
  @IsOptional()
  @Satisfies(headerChangesProblem)
  header_changes?: Record<string, string | null>;

  @ApiPropertyOptional({
    type: 'integer',
    description: 'The change is refused unless the endpoint still has this revision',
  })
  @IsOptional()
  @IsInt()
  revision?: number;
}

export class RotateSecretDto {
  @ApiPropertyOptional({
    type: 'integer',
    default: DEFAULT_OVERLAP_SECONDS,
    description: 'How long the old secret signs too. With 0, all earlier secrets stop at once',
  })
  @IsOptional()
  @Max(30 * 86_400)
  @Min(0)
  @IsInt()
  overlap_seconds?: number;
}

export class EndpointReplayDto {
  @ApiPropertyOptional()
  @IsOptional()
  @Matches(/^[\w-]{1,100}$/, { message: "event_id must be an event's or a webhook's id" })
  event_id?: string;

  @ApiPropertyOptional({ example: '2027-01-31T09:00:00Z' })
  @IsOptional()
  @Satisfies(sinceProblem)
  since?: string;

  @ApiPropertyOptional({ default: false, description: 'With since: leave out what has arrived' })
  @IsOptional()
  @IsBoolean()
  only_missed?: boolean;
}

export class EndpointReplayAnswer {
  @ApiProperty({ description: "The endpoint's id" }) id!: string;
  @ApiProperty({ type: 'integer', description: 'How many deliveries were made due' }) count!: number;
  @ApiProperty({ description: 'Whether the replay goes on in the background, and may find more' })
  more!: boolean;

  @ApiProperty({ type: Date, nullable: true, description: 'Nothing is sent before this time' })
  paused_until!: Date | null;
}

export class TestEventAnswer {
  @ApiProperty() event_id!: string;
}

function sinceProblem(value: unknown): string | undefined {
  const parsed = typeof value === 'string' ? parseTime(value) : undefined;
  if (parsed && (parsed.hasZone || !parsed.hasClock)) return undefined;
  return 'must be a date (UTC), or a time with its zone such as 2027-01-31T09:00:00Z';
}
