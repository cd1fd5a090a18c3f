import { ApiExtraModels, ApiProperty, getSchemaPath } from '@nestjs/swagger';
import type { FoundPayment } from '#payments';
import type { Page } from '#platform';
import { StoredPayment } from '../payments/responses.js';

class UnstoredPayment {
  @ApiProperty() id!: string;
  @ApiProperty({ enum: ['queued', 'parked'] }) status!: string;
}

@ApiExtraModels(StoredPayment, UnstoredPayment)
export class FoundPaymentPage implements Page<FoundPayment> {
  @ApiProperty({
    type: 'array',
    items: { oneOf: [StoredPayment, UnstoredPayment].map((model) => ({ $ref: getSchemaPath(model) })) },
  })
  data!: FoundPayment[];

  @ApiProperty({ type: String, nullable: true, description: 'Null on the last page.' })
  next_cursor!: string | null;
}
