import { Body, HttpCode, Param, Post } from '@nestjs/common';
import { ApiOperation, ApiParam, ApiProperty } from '@nestjs/swagger';
import { IsIn } from 'class-validator';
import { canMove, ChargeQueue, type FoundPayment, isFinal, Satisfies, textOfAtMost } from '#payments';
import { AdminController, Operator, Problem, RedisQueueClient } from '#platform';
import { PAYMENT_RESOLUTIONS_QUEUE, type PaymentResolution } from '#topology';
import { FoundPaymentPipe } from '../payments/found-payment.pipe.js';

const OUTCOMES = ['succeeded', 'failed'];

class ResolveDto {
  @ApiProperty({ enum: OUTCOMES })
  @IsIn(OUTCOMES)
  status!: 'succeeded' | 'failed';

  @ApiProperty({ maxLength: 500 })
  @Satisfies(textOfAtMost(500))
  reason!: string;
}

type IdAndStatus = Pick<FoundPayment, 'id' | 'status'>;

/** What an operator can do about a payment whose outcome is in doubt. */
@AdminController('payments')
export class ReviewController {
  constructor(
    private readonly charges: ChargeQueue,
    private readonly queue: RedisQueueClient,
  ) {}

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
