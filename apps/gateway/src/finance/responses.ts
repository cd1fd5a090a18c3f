import { ApiExtraModels, ApiProperty, getSchemaPath } from '@nestjs/swagger';
import type { FoundPayment } from '#payments';
import type { Page } from '#platform';
import { StoredPayment, WaitingPayment } from '../payments/responses.js';

@ApiExtraModels(StoredPayment, WaitingPayment)
export class FoundPaymentPage implements Page<FoundPayment> {
  @ApiProperty({
    type: 'array',
    items: { oneOf: [StoredPayment, WaitingPayment].map((model) => ({ $ref: getSchemaPath(model) })) },
  })
  data!: FoundPayment[];

  @ApiProperty({ type: String, nullable: true, description: 'Null on the last page.' })
  next_cursor!: string | null;
}
