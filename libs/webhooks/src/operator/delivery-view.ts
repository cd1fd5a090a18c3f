import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { DELIVERY_STATUSES, type DeliveryStatus } from '../storage/entities.js';

const OPTIONAL_TEXT = { type: String, nullable: true };

export class AttemptView {
  @ApiProperty({ ...OPTIONAL_TEXT, description: 'Null once the delivery is pruned' }) event_id!:
    string | null;
  @ApiProperty(OPTIONAL_TEXT) event_type!: string | null;
  @ApiProperty() at!: Date;
  @ApiProperty({ type: 'integer' }) duration_ms!: number;
  @ApiProperty() succeeded!: boolean;
  @ApiProperty({ type: 'integer', nullable: true }) status_code!: number | null;
  @ApiProperty({ ...OPTIONAL_TEXT, description: 'Why there was no answer' }) error!: string | null;
  @ApiProperty({ ...OPTIONAL_TEXT, description: 'The first 500 bytes of a refusal' }) response!:
    string | null;
}

export class DeliveryView {
  @ApiProperty() endpoint_id!: string;
  @ApiProperty() url!: string;
  @ApiProperty() event_id!: string;
  @ApiProperty() event_type!: string;
  @ApiProperty({ enum: DELIVERY_STATUSES }) status!: DeliveryStatus;
  @ApiProperty({ type: 'integer' }) attempts!: number;
  @ApiProperty() created_at!: Date;
  @ApiProperty({ type: Date, nullable: true }) next_attempt_at!: Date | null;
}

export class DeliveryDetail extends DeliveryView {
  @ApiProperty({ type: [AttemptView], description: 'The last 100, newest first' })
  attempt_log!: AttemptView[];
  @ApiPropertyOptional({
    description:
      'What a call would send now. Left out in lists, and for a forwarded webhook, whose id is `event_id`',
  })
  body?: string;
}
