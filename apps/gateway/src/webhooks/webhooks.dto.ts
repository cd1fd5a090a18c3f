import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { IsOptional, IsString, Matches } from 'class-validator';
import { PageQuery } from '#platform';
import { DeliveryDetail, WebhookView } from '#webhooks';

export const PAYMENT_ID = /^pay_[0-9a-f]{40}$/i;

export class WebhookFilterDto extends PageQuery {
  @ApiPropertyOptional()
  @IsOptional()
  @IsString()
  source?: string;

  @ApiPropertyOptional({ description: 'Needs source' })
  @IsOptional()
  @IsString()
  event_type?: string;

  @ApiPropertyOptional({ description: 'Needs source' })
  @IsOptional()
  @IsString()
  delivery_id?: string;

  @ApiPropertyOptional()
  @IsOptional()
  @Matches(PAYMENT_ID, { message: "payment_id must be a payment's id" })
  payment_id?: string;
}

export class SourceView {
  @ApiProperty() name!: string;
  @ApiProperty() scheme!: string;
  @ApiProperty() path!: string;
  @ApiProperty({ type: 'integer', description: 'How many secrets it has' }) secrets!: number;
  @ApiProperty({ type: Date, nullable: true }) last_received_at!: Date | null;
}

export class WebhookReplayAnswer {
  @ApiProperty() id!: string;
  @ApiProperty({ type: [String], description: 'The subscriptions that got it' }) queues!: string[];
}

export class PaymentWebhooks {
  @ApiProperty({ type: [WebhookView] }) received!: WebhookView[];
  @ApiProperty({ type: [DeliveryDetail] }) sent!: DeliveryDetail[];
}
