import { once } from 'node:events';
import { Readable } from 'node:stream';
import { Body, Get, HttpCode, Param, Post, Query, StreamableFile } from '@nestjs/common';
import { ApiOperation, ApiParam, ApiProduces, ApiProperty } from '@nestjs/swagger';
import { IsIn } from 'class-validator';
import {
  canMove,
  ChargeQueue,
  csvChunks,
  endOf,
  FilterQuery,
  isFinal,
  PaymentFinder,
  PaymentLists,
  PeriodQuery,
  Satisfies,
  SearchQuery,
  startOf,
  textOfAtMost,
  type Total,
} from '#payments';
import { AdminController, Operator, Problem, RedisQueueClient } from '#platform';
import { PAYMENT_RESOLUTIONS_QUEUE, type PaymentResolution } from '#topology';
import { type FoundPayment, FoundPaymentPipe } from './found-payment.pipe.js';

const OUTCOMES = ['succeeded', 'failed'];
const DEFAULT_PERIOD_MS = 30 * 24 * 60 * 60_000;

class ResolveDto {
  @ApiProperty({ enum: OUTCOMES })
  @IsIn(OUTCOMES)
  status!: 'succeeded' | 'failed';

  @ApiProperty({ maxLength: 500 })
  @Satisfies(textOfAtMost(500))
  reason!: string;
}

type IdAndStatus = Pick<FoundPayment, 'id' | 'status'>;

@AdminController('payments')
export class PaymentsAdminController {
  constructor(
    private readonly finder: PaymentFinder,
    private readonly lists: PaymentLists,
    private readonly charges: ChargeQueue,
    private readonly queue: RedisQueueClient,
  ) {}

  @Get('search')
  @ApiOperation({ summary: "Find payments by id, reference, idempotency key or provider's id" })
  async search(@Query() { q }: SearchQuery): Promise<{ data: FoundPayment[] }> {
    return { data: await this.finder.search(q) };
  }

  @Get('totals')
  @ApiOperation({ summary: 'Total by UTC day, currency and status; by default for the last 31 days' })
  async totals(@Query() { from, to }: PeriodQuery): Promise<{ data: Total[] }> {
    const last = to ? endOf(to) : new Date();
    const first = from ? startOf(from) : new Date(last.getTime() - DEFAULT_PERIOD_MS);
    return { data: await this.lists.totals(first, last) };
  }

  @Get('export')
  @ApiOperation({ summary: 'Export payments as CSV, newest first' })
  @ApiProduces('text/csv')
  async export(@Query() filter: FilterQuery): Promise<StreamableFile> {
    const csv = Readable.from(csvChunks(this.lists.pages(filter)), { objectMode: false });
    // An error before the first byte can still be an answer of its own. A later one cuts the download short.
    await once(csv, 'readable');
    return new StreamableFile(csv, {
      type: 'text/csv; charset=utf-8',
      disposition: 'attachment; filename="payments.csv"',
    });
  }

  @Post(':id/recheck')
  @HttpCode(202)
  @ApiParam({ name: 'id', type: String })
  @ApiOperation({ summary: 'Ask the provider for the status now. It never charges' })
  async recheck(@Param('id', FoundPaymentPipe) payment: FoundPayment): Promise<IdAndStatus> {
    const { id, status } = payment;
    if (!('provider' in payment) || payment.provider === null || isFinal(payment.status)) {
      throw new Problem(409, `A payment that is ${status} has nothing to re-check`);
    }
    await this.charges.recheck(payment.provider, id);
    return { id, status };
  }

  @Post(':id/resolve')
  @HttpCode(202)
  @ApiParam({ name: 'id', type: String })
  @ApiOperation({ summary: 'Settle a payment by hand. A processor applies it within moments' })
  async resolve(
    @Param('id', FoundPaymentPipe) payment: FoundPayment,
    @Body() { status, reason }: ResolveDto,
    @Operator() operator: string,
  ): Promise<IdAndStatus> {
    if (!('provider' in payment) || !canMove(payment.status, status)) {
      throw new Problem(409, `A payment that is ${payment.status} cannot become ${status}`);
    }
    const resolution: PaymentResolution = { id: payment.id, status, reason, operator };
    await this.queue.enqueue(PAYMENT_RESOLUTIONS_QUEUE, resolution);
    return { id: payment.id, status: payment.status };
  }
}
