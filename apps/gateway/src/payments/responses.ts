import { applyDecorators } from '@nestjs/common';
import {
  ApiExtraModels,
  ApiOkResponse,
  ApiProperty,
  ApiPropertyOptional,
  getSchemaPath,
} from '@nestjs/swagger';
import { DisputeView, Payment, type RestoreNotice, type TimelineItem } from '#payments';
import { EVENT_TYPES } from '#topology';
import { StoredRefund } from '../operations/responses.js';

// The shapes of the answers, for the OpenAPI document.

const ID = { example: 'pay_5f2b6c0e9d1a47c38e0b7a52c4d9e6f1a3b8c7d0' };
const NULLABLE_TEXT = { type: String, nullable: true };
const TIME = { type: String, format: 'date-time' };

class Receipt {
  @ApiProperty(ID) id!: string;
  @ApiProperty({ enum: ['queued', 'pending'], description: '`pending` only after a wait that has run out' })
  status!: string;
}

export class AcceptedPayment extends Receipt {
  @ApiProperty({ example: 'Payment details accepted successfully' }) message!: string;
}

export class AcceptedBatch {
  @ApiProperty({ type: [Receipt] }) payments!: Receipt[];
}

/** The columns that the entity marks as shown. */
export class StoredPayment extends Payment {
  @ApiProperty({ type: [DisputeView] }) disputes!: DisputeView[];
}

export class WaitingPayment {
  @ApiProperty(ID) id!: string;
  @ApiProperty({ enum: ['queued', 'parked'] }) status!: string;
}

export function ApiFoundPaymentResponse(description: string): MethodDecorator {
  const oneOf = [StoredPayment, WaitingPayment].map((type) => ({ $ref: getSchemaPath(type) }));
  return applyDecorators(
    ApiExtraModels(StoredPayment, WaitingPayment),
    ApiOkResponse({ schema: { oneOf }, description }),
  );
}

const ENTRY_TYPES: Record<TimelineItem['type'], true> = {
  status: true,
  charge_started: true,
  provider_call: true,
  provider_id: true,
  webhook: true,
  operation: true,
  operation_started: true,
  resolution_refused: true,
  reconciled: true,
  dispute: true,
  redacted: true,
};

/** Which of the optional fields an entry has depends on its type. */
class TimelineEntryView {
  @ApiProperty({ ...TIME, nullable: true }) at!: string | null;
  @ApiProperty({ enum: Object.keys(ENTRY_TYPES) }) type!: string;
  @ApiPropertyOptional(NULLABLE_TEXT) from?: string | null;
  @ApiPropertyOptional() status?: string;
  @ApiPropertyOptional() by?: string;
  @ApiPropertyOptional(NULLABLE_TEXT) reason?: string | null;
  @ApiPropertyOptional() client?: string;
  @ApiPropertyOptional() currency?: string;
  @ApiPropertyOptional() operator?: string;
  @ApiPropertyOptional() event_id?: string;
  @ApiPropertyOptional() call?: string;
  @ApiPropertyOptional() operation?: string;
  @ApiPropertyOptional() outcome?: string;
  @ApiPropertyOptional() message?: string;
  @ApiPropertyOptional() request_id?: string;
  @ApiPropertyOptional() duration_ms?: number;
  @ApiPropertyOptional() source?: string;
  @ApiPropertyOptional() delivery_id?: string;
  @ApiPropertyOptional(NULLABLE_TEXT) event_type?: string | null;
  @ApiPropertyOptional() ignored?: string;
  @ApiPropertyOptional() kind?: string;
  @ApiPropertyOptional() id?: string;
  @ApiPropertyOptional() amount?: string;
  @ApiPropertyOptional() provider_id?: string;
}

export class Timeline {
  @ApiProperty({ type: [TimelineEntryView] }) data!: TimelineEntryView[];
}

class LoggedEvent {
  @ApiProperty({ example: 'evt_5f2b6c0e9d1a47c38e0b7a52c4d9e6f1a3b8c7d0_0' }) id!: string;
  @ApiProperty({ enum: [...EVENT_TYPES] }) type!: string;
  @ApiProperty(TIME) timestamp!: string;
  @ApiProperty({ type: 'integer', description: 'Rises with each change of the payment' }) sequence!: number;
  @ApiProperty({
    description: 'The payment, or for refund.* the refund, as it was at that moment',
    anyOf: [{ $ref: getSchemaPath(StoredPayment) }, { $ref: getSchemaPath(StoredRefund) }],
  })
  data!: object;
}

@ApiExtraModels(StoredPayment, StoredRefund)
export class EventPage {
  @ApiProperty({ type: [LoggedEvent] }) data!: LoggedEvent[];
  @ApiProperty({ description: 'Send it as `after`. It is never null' }) next_cursor!: string;
  @ApiProperty({ description: 'False once the end of the log is reached' }) has_more!: boolean;
}

export class PendingRedaction {
  @ApiProperty(ID) id!: string;
  @ApiProperty({ description: "The payment's status" }) status!: string;
}

class MysqlLoss implements RestoreNotice {
  @ApiProperty(TIME) noticed_at!: string;
  @ApiProperty({
    ...TIME,
    nullable: true,
    description: 'The last commit that MySQL still has from before the loss',
  })
  last_kept_at!: string | null;
  @ApiProperty({ ...TIME, description: 'Nothing that was stored after this is lost' }) lost_until!: string;
}

export class RestoreStatus {
  @ApiProperty({ type: MysqlLoss, nullable: true }) notice!: RestoreNotice | null;
}
