import { applyDecorators, Body, Get, HttpCode, Param, Post, Query, Res } from '@nestjs/common';
import { ApiAcceptedResponse, ApiOkResponse, ApiOperation, ApiResponse } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import {
  RefundFinder,
  RefundQuery,
  ResolveDto,
  ResolveRefundDto,
  type Reviewed,
  ReviewRequests,
} from '#payments';
import { AdminController, type ApiClient, type Page, PageOf } from '#platform';
import type { RefundView } from '#topology';
import { ApiPreferWait, preferredWaitMs } from '../payments/prefer-wait.js';
import { ReviewStatus, StoredRefund } from './responses.js';

const ReviewRoute = (path: string, summary: string): MethodDecorator =>
  applyDecorators(
    Post(path),
    HttpCode(202),
    ApiOperation({ summary }),
    ApiPreferWait(),
    ApiAcceptedResponse({
      type: ReviewStatus,
      description: 'A processor will do it. The status is the one before',
    }),
    ApiOkResponse({ type: ReviewStatus, description: 'With Prefer: wait, once it has been done' }),
    ApiResponse({ status: 404, description: 'Nothing has this id' }),
    ApiResponse({ status: 409, description: 'The status does not allow it, or another change came first' }),
  );

const Reply = (): ParameterDecorator => Res({ passthrough: true });

@AdminController('payments')
export class PaymentReviewController {
  constructor(private readonly reviews: ReviewRequests) {}

  @ReviewRoute(':id/recheck', 'Ask the provider for the status now. It never charges')
  recheck(@Param('id') id: string, @Reply() reply: FastifyReply): Promise<ReviewStatus> {
    return answer(reply, (waitMs) => this.reviews.recheck(id, waitMs));
  }

  @ReviewRoute(
    ':id/resolve',
    'Settle a payment by hand. To fail it, Paybelt first cancels it at the provider',
  )
  resolve(
    @Param('id') id: string,
    @Body() body: ResolveDto,
    @Reply() reply: FastifyReply,
  ): Promise<ReviewStatus> {
    return answer(reply, (waitMs, admin) => this.reviews.resolve(id, body, admin, waitMs));
  }

  @ReviewRoute(
    ':id/retry',
    'Send a charge or capture that needs review again, if the provider says that it never received it',
  )
  retry(@Param('id') id: string, @Reply() reply: FastifyReply): Promise<ReviewStatus> {
    return answer(reply, (waitMs, admin) => this.reviews.retry(id, admin, waitMs));
  }
}

@AdminController('refunds')
export class RefundReviewController {
  constructor(
    private readonly reviews: ReviewRequests,
    private readonly refunds: RefundFinder,
  ) {}

  @Get()
  @ApiOperation({ summary: 'List the refunds that have a status, newest first' })
  @ApiOkResponse({ type: PageOf(StoredRefund) })
  list(@Query() query: RefundQuery): Promise<Page<RefundView>> {
    return this.refunds.page(query);
  }

  @ReviewRoute(':id/recheck', "Ask the provider for a refund's status now. It never refunds")
  recheck(@Param('id') id: string, @Reply() reply: FastifyReply): Promise<ReviewStatus> {
    return answer(reply, (waitMs) => this.reviews.recheckRefund(id, waitMs));
  }

  @ReviewRoute(':id/resolve', 'Settle a refund that needs review by hand')
  resolve(
    @Param('id') id: string,
    @Body() body: ResolveRefundDto,
    @Reply() reply: FastifyReply,
  ): Promise<ReviewStatus> {
    return answer(reply, (waitMs, admin) => this.reviews.resolveRefund(id, body, admin, waitMs));
  }
}

async function answer(
  reply: FastifyReply,
  review: (waitMs: number, admin: ApiClient) => Reviewed,
): Promise<ReviewStatus> {
  const { result, isDone } = await review(preferredWaitMs(reply.request), reply.request.client);
  if (isDone) reply.status(200);
  return result;
}
