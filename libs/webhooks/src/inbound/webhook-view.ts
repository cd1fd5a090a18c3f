import { ApiProperty } from '@nestjs/swagger';

const OPTIONAL_TEXT = { type: String, nullable: true };

export class WebhookView {
  @ApiProperty() id!: string;
  @ApiProperty() source!: string;
  @ApiProperty() scheme!: string;
  @ApiProperty() delivery_id!: string;
  @ApiProperty(OPTIONAL_TEXT) event_type!: string | null;
  @ApiProperty({ ...OPTIONAL_TEXT, description: 'The first payment that the body names' }) payment_id!:
    string | null;
  @ApiProperty() received_at!: Date;
  @ApiProperty({ type: 'integer' }) bytes!: number;

  @ApiProperty({
    type: Date,
    nullable: true,
    description: 'When the body and query were erased with a payer',
  })
  redacted_at!: Date | null;
}

export class WebhookDetail extends WebhookView {
  @ApiProperty({ type: 'object', additionalProperties: true }) headers!: Record<string, string>;
  @ApiProperty(OPTIONAL_TEXT) query!: string | null;
  @ApiProperty({ description: 'The first 64 KiB, as UTF-8' }) body!: string;
  @ApiProperty() body_truncated!: boolean;
}
