import { ApiProperty, ApiPropertyOptional, PickType } from '@nestjs/swagger';
import { IsOptional, IsString, Matches } from 'class-validator';
import { PageQuery, Satisfies } from '#platform';
import type { StoredWebhook } from '#topology';
import { DeliveryDetail, topicsProblem, WebhookView } from '#webhooks';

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

export class WebhookEventQuery extends PickType(PageQuery, ['limit']) {
  @ApiPropertyOptional({ description: 'The last `next_cursor`. By default the oldest webhook comes first.' })
  @IsOptional()
  @Matches(/^\d{1,16}$/, { message: 'after must be the next_cursor of an earlier page' })
  after?: string;

  @ApiPropertyOptional({ description: 'Patterns, with commas between them', example: 'stripe.charge.*' })
  @IsOptional()
  @Satisfies((value) => (typeof value === 'string' ? topicsProblem(value.split(',')) : 'must be given once'))
  topic?: string;
}

export class LoggedWebhook
  extends PickType(WebhookView, ['id', 'source', 'scheme', 'delivery_id', 'event_type'])
  implements StoredWebhook
{
  @ApiProperty({ format: 'date-time' }) received_at!: string;
  @ApiProperty({ type: 'object', additionalProperties: true }) headers!: Record<string, string>;
  @ApiProperty({ type: String, nullable: true }) query!: string | null;

  @ApiProperty({
    type: String,
    nullable: true,
    description: 'Null above 1 MiB, if it is not UTF-8, or once it is erased',
  })
  body!: string | null;
}

export class WebhookEventPage {
  @ApiProperty({ type: [LoggedWebhook] }) data!: LoggedWebhook[];
  @ApiProperty({ description: 'Send it as `after`. It is never null' }) next_cursor!: string;
  @ApiProperty({ description: 'False once the newest webhook is reached' }) has_more!: boolean;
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
