import { ApiProperty } from '@nestjs/swagger';
import { type PaymentView, STORED_STATUSES, type StoredStatus } from '#topology';

// The shapes of the answers, for the OpenAPI document.

const ID = { example: 'pay_5f2b6c0e9d1a47c38e0b7a52c4d9e6f1a3b8c7d0' };
const TEXT = { type: String, nullable: true };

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

export class StoredPayment implements PaymentView {
  @ApiProperty(ID) id!: string;
  @ApiProperty({ description: 'The number of its row' }) payment_id!: number;
  @ApiProperty({ enum: ['queued', 'parked', ...STORED_STATUSES] }) status!: StoredStatus;
  @ApiProperty(TEXT) status_reason!: string | null;
  @ApiProperty({ ...TEXT, format: 'date-time' }) payment_date!: string | null;
  @ApiProperty(TEXT) first_name!: string | null;
  @ApiProperty(TEXT) last_name!: string | null;
  @ApiProperty(TEXT) payment_mode!: string | null;
  @ApiProperty(TEXT) payment_ref_no!: string | null;
  @ApiProperty({ ...TEXT, example: '5000.2500' }) amount!: string | null;
  @ApiProperty(TEXT) currency!: string | null;
  @ApiProperty({ type: 'object', nullable: true, additionalProperties: { type: 'string' } })
  metadata!: Record<string, string> | null;
  @ApiProperty(TEXT) provider!: string | null;
  @ApiProperty(TEXT) payment_method!: string | null;
  @ApiProperty(TEXT) provider_id!: string | null;
}

export class PaymentPage {
  @ApiProperty({ type: [StoredPayment] }) data!: PaymentView[];
  @ApiProperty(TEXT) next_cursor!: string | null;
}
