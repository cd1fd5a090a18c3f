import { ApiProperty } from '@nestjs/swagger';
import { Payment } from '#payments';

// The shapes of the answers, for the OpenAPI document.

const ID = { example: 'pay_5f2b6c0e9d1a47c38e0b7a52c4d9e6f1a3b8c7d0' };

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
