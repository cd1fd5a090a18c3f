import { ApiProperty } from '@nestjs/swagger';
import { DISABLED_REASONS, type Endpoint } from '../storage/entities.js';

const OPTIONAL_TIME = { type: Date, nullable: true };

export class EndpointView {
  @ApiProperty() id!: string;
  @ApiProperty() url!: string;
  @ApiProperty({ type: [String] }) event_types!: string[];
  @ApiProperty({ type: [String] }) webhook_topics!: string[];
  @ApiProperty({ type: 'integer', description: 'Rises with each change' }) revision!: number;
  @ApiProperty({ type: String, nullable: true }) description!: string | null;

  @ApiProperty({ type: [String], description: 'The names of its `headers`, whose values are never shown' })
  header_names!: string[];

  @ApiProperty({ enum: ['enabled', 'disabled'] }) status!: Endpoint['status'];

  @ApiProperty({ type: String, enum: [...DISABLED_REASONS, null], nullable: true })
  disabled_reason!: Endpoint['disabled_reason'];

  @ApiProperty(OPTIONAL_TIME) disabled_at!: Date | null;
  @ApiProperty(OPTIONAL_TIME) failing_since!: Date | null;

  @ApiProperty({
    ...OPTIONAL_TIME,
    description: 'Nothing is sent before this time, because the receiver asked so',
  })
  paused_until!: Date | null;

  @ApiProperty({
    type: Number,
    nullable: true,
    description: 'Calls a second, while it is slowed down after a 429',
  })
  rate_limit!: number | null;

  @ApiProperty({ ...OPTIONAL_TIME, description: 'When the last of the earlier secrets stops signing' })
  previous_secret_expires_at!: Date | null;

  @ApiProperty() created_at!: Date;
  @ApiProperty({ type: 'integer', description: 'Pending deliveries, counted up to 1,000' }) pending!: number;
}

export class EndpointWithSecret extends EndpointView {
  @ApiProperty({ description: 'Shown only in this answer' }) secret!: string;
}
