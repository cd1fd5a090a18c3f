import { applyDecorators } from '@nestjs/common';
import { ApiExtraModels, ApiOkResponse, ApiProperty, getSchemaPath } from '@nestjs/swagger';
import { Payment, type RestoreNotice } from '#payments';
import { EVENT_TYPES } from '#topology';

// The shapes of the answers, for the OpenAPI document.

const ID = { example: 'pay_5f2b6c0e9d1a47c38e0b7a52c4d9e6f1a3b8c7d0' };
const TIME = { type: String, format: 'date-time' };

class Receipt {
  @ApiProperty(ID) id!: string;
  @ApiProperty({ enum: ['queued'] }) status!: string;
}

export class AcceptedPayment extends Receipt {
  @ApiProperty({ example: 'Payment details accepted successfully' }) message!: string;
}

export class AcceptedBatch {
  @ApiProperty({ type: [Receipt] }) payments!: Receipt[];
}

/** The columns that the entity marks as shown. */
export class StoredPayment extends Payment {}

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

export class Timeline {
  @ApiProperty({
    type: 'array',
    items: {
      type: 'object',
      description: 'The other fields depend on the type',
      properties: { at: { type: 'string', format: 'date-time', nullable: true }, type: { type: 'string' } },
      required: ['at', 'type'],
      additionalProperties: true,
    },
  })
  data!: object[];
}

class LoggedEvent {
  @ApiProperty({ example: 'evt_5f2b6c0e9d1a47c38e0b7a52c4d9e6f1a3b8c7d0_0' }) id!: string;
  @ApiProperty({ enum: [...EVENT_TYPES] }) type!: string;
  @ApiProperty(TIME) timestamp!: string;
  @ApiProperty({ type: 'integer', description: 'Rises with each change of the payment' }) sequence!: number;
  @ApiProperty({
    description: 'The payment, or for refund.* the refund, as it was at that moment',
    anyOf: [{ $ref: getSchemaPath(StoredPayment) }, { type: 'object', additionalProperties: true }],
  })
  data!: object;
}

@ApiExtraModels(StoredPayment)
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
  @ApiProperty({ ...TIME, description: 'The last commit that is known to be lost' }) lost_until!: string;
}

export class RestoreStatus {
  @ApiProperty({ type: MysqlLoss, nullable: true }) notice!: RestoreNotice | null;
}
