import { ApiExtraModels, ApiProperty, ApiPropertyOptional, refs } from '@nestjs/swagger';
import { ANSWER_STATUSES, type QueuedRefund, type ReviewResult } from '#payments';
import { OPERATION_STATUSES, type OperationStatus, type RefundView, STORED_STATUSES } from '#topology';

// The shapes of the answers, for the OpenAPI document.

const REFUND_ID = { example: 'ref_7c1e4b9a02d85f36e1a9c4b7d20f8e53a6b1c9d4' };
const TEXT = { type: String, nullable: true };
const TIME = { type: String, format: 'date-time' };

export class AcceptedChange {
  @ApiProperty({ description: "The payment's id" }) id!: string;
  @ApiProperty({
    enum: ['queued', 'parked', ...STORED_STATUSES],
    description: "The payment's status, which does not show the change yet",
  })
  status!: string;
}

export class WaitingRefund {
  @ApiProperty(REFUND_ID) id!: string;
  @ApiProperty({ enum: ['queued', 'parked', 'pending'] }) status!: string;
}

export class UnstoredRefund implements QueuedRefund {
  @ApiProperty(REFUND_ID) id!: string;
  @ApiProperty({ type: String, enum: ['queued', 'parked'] }) status!: QueuedRefund['status'];
  @ApiProperty({ ...TEXT, description: 'Null for all that is left' }) amount!: string | null;
  @ApiProperty() client!: string;
}

export class StoredRefund implements RefundView {
  @ApiProperty(REFUND_ID) id!: string;
  @ApiProperty({ ...TEXT, description: "The payment's id. Null if there is no such payment" })
  payment!: string | null;
  @ApiPropertyOptional(TEXT) payment_ref_no?: string | null;
  @ApiPropertyOptional(TEXT) order_ref?: string | null;
  @ApiPropertyOptional({ ...TEXT, description: 'Who asked for it. Null if it was made at the provider' })
  client?: string | null;
  @ApiProperty({ type: String, enum: OPERATION_STATUSES }) status!: OperationStatus;
  @ApiProperty(TEXT) status_reason!: string | null;
  @ApiProperty({ ...TEXT, example: '20.0000' }) amount!: string | null;
  @ApiProperty(TEXT) currency!: string | null;
  @ApiProperty(TEXT) reason!: string | null;
  @ApiProperty({ type: 'object', nullable: true, additionalProperties: { type: 'string' } })
  metadata!: Record<string, string> | null;
  @ApiProperty(TEXT) provider_id!: string | null;
  @ApiProperty(TIME) created_at!: string;
  @ApiProperty(TIME) updated_at!: string;
}

class CheckAnswer {
  @ApiProperty({ type: String, enum: [...ANSWER_STATUSES, 'unknown'] })
  outcome!: NonNullable<ReviewResult['answer']>['outcome'];
  @ApiPropertyOptional() reason?: string;
  @ApiPropertyOptional() message?: string;
  @ApiPropertyOptional() request_id?: string;
}

export class ReviewStatus implements ReviewResult {
  @ApiProperty() id!: string;
  @ApiProperty() status!: string;
  @ApiPropertyOptional({ description: 'What the provider said to a re-check' }) answer?: CheckAnswer;
}

@ApiExtraModels(StoredRefund, UnstoredRefund)
export class RefundList {
  @ApiProperty({ type: 'array', items: { anyOf: refs(StoredRefund, UnstoredRefund) } })
  data!: (RefundView | QueuedRefund)[];
}
