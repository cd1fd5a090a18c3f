import { Controller, Get, Param } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiParam, ApiResponse, ApiTags } from '@nestjs/swagger';
import { type FoundPayment, PaymentFinder, type TimelineItem } from '#payments';
import { FoundPaymentPipe } from './found-payment.pipe.js';
import { StoredPayment } from './responses.js';

@ApiTags('Payments')
@ApiResponse({ status: 503, description: 'A server is down, so the answer is not known' })
@Controller('payments')
export class PaymentsController {
  constructor(private readonly finder: PaymentFinder) {}

  @Get(':id')
  @ApiParam({ name: 'id', type: String })
  @ApiOperation({ summary: 'Show a payment' })
  @ApiOkResponse({ type: StoredPayment, description: 'Only id and status while it is queued or parked' })
  @ApiResponse({ status: 404, description: 'No payment has this id' })
  show(@Param('id', FoundPaymentPipe) payment: FoundPayment): FoundPayment {
    return payment;
  }

  @Get(':id/events')
  @ApiParam({ name: 'id', type: String })
  @ApiOperation({ summary: "Show a payment's transitions, provider calls and webhooks, oldest first" })
  async timeline(@Param('id', FoundPaymentPipe) payment: FoundPayment): Promise<{ data: TimelineItem[] }> {
    return { data: 'payment_id' in payment ? await this.finder.timeline(payment) : [] };
  }
}
