import { Controller, Get, Param, Req } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { ChangeWaiter, type FoundPayment, PaymentFinder } from '#payments';
import { Access, type ApiClient, CurrentClient } from '#platform';
import { ApiPreferWait, hasOutcome, preferredWaitMs } from './prefer-wait.js';
import { ApiFoundPaymentResponse, Timeline } from './responses.js';

@ApiTags('Payments')
@ApiResponse({ status: 404, description: 'No payment has this id' })
@ApiResponse({ status: 503, description: 'A server is down, so the answer is not known' })
@Access('app', 'viewer')
@Controller('payments')
export class PaymentsController {
  constructor(
    private readonly finder: PaymentFinder,
    private readonly waiter: ChangeWaiter,
  ) {}

  @Get(':id')
  @ApiOperation({ summary: 'Show a payment' })
  @ApiPreferWait()
  @ApiFoundPaymentResponse('Only id and status while it is queued or parked')
  async show(@Param('id') text: string, @Req() request: FastifyRequest): Promise<FoundPayment> {
    const { client } = request;
    let latest = await this.finder.get(text, client);
    if (hasOutcome(latest)) return latest;
    const read = async (): Promise<FoundPayment> =>
      (latest = (await this.finder.find(latest.id, client)) ?? latest);
    await this.waiter.until(latest.id, preferredWaitMs(request), read, hasOutcome);
    return latest;
  }

  @Get(':id/events')
  @ApiOperation({ summary: "Show a payment's transitions, provider calls and webhooks, oldest first" })
  @ApiOkResponse({ type: Timeline })
  async timeline(@Param('id') text: string, @CurrentClient() client: ApiClient): Promise<Timeline> {
    const payment = await this.finder.get(text, client);
    return { data: 'payment_id' in payment ? await this.finder.timeline(payment) : [] };
  }
}
