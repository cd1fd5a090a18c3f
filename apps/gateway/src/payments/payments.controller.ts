import { Controller, Get, Param, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiParam, ApiResponse, ApiTags } from '@nestjs/swagger';
import {
  DEFAULT_PAGE,
  type FoundPayment,
  PageQuery,
  parseId,
  PaymentFinder,
  PaymentLists,
  type TimelineItem,
  toView,
} from '#payments';
import { FoundPaymentPipe } from './found-payment.pipe.js';
import { PaymentPage, StoredPayment } from './responses.js';

@ApiTags('Payments')
@ApiResponse({ status: 503, description: 'A server is down, so the answer is not known' })
@Controller('payments')
export class PaymentsController {
  constructor(
    private readonly finder: PaymentFinder,
    private readonly lists: PaymentLists,
  ) {}

  @Get()
  @ApiOperation({ summary: 'List stored payments, newest first' })
  @ApiOkResponse({ type: PaymentPage })
  async list(@Query() { limit: asked, cursor, ...filter }: PageQuery): Promise<PaymentPage> {
    const limit = asked || DEFAULT_PAGE;
    const payments = await this.lists.page(filter, limit + 1, cursor && parseId(cursor));
    const data = payments.slice(0, limit).map(toView);
    return { data, next_cursor: payments.length > limit ? data[limit - 1].id : null };
  }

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
