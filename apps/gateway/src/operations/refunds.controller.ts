import { Body, Controller, Get, HttpCode, Param, Post, Req, Res } from '@nestjs/common';
import {
  ApiAcceptedResponse,
  ApiBody,
  ApiExtraModels,
  ApiHeader,
  ApiOkResponse,
  ApiOperation,
  ApiResponse,
  ApiTags,
  getSchemaPath,
} from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import {
  ChangeWaiter,
  type FoundRefund,
  PaymentFinder,
  RefundDto,
  RefundFinder,
  RequestIntake,
} from '#payments';
import { Access, type ApiClient, CurrentClient, Needs, publicPath } from '#platform';
import { idempotencyKey } from '../payments/idempotency-key.js';
import { refuseQuery } from '../payments/no-query.js';
import { ApiPreferWait, hasOutcome, preferredWaitMs } from '../payments/prefer-wait.js';
import { noteAccepted } from './audit.js';
import { RefundList, StoredRefund, WaitingRefund } from './responses.js';

@ApiTags('Refunds')
@ApiExtraModels(StoredRefund, WaitingRefund)
@ApiResponse({ status: 404, description: 'Nothing has this id' })
@ApiResponse({ status: 503, description: 'A server is down, so the outcome is not known' })
@Access('app', 'viewer')
@Controller()
export class RefundsController {
  constructor(
    private readonly intake: RequestIntake,
    private readonly payments: PaymentFinder,
    private readonly refunds: RefundFinder,
    private readonly waiter: ChangeWaiter,
  ) {}

  @Post('payments/:id/refunds')
  @Needs('refund')
  @HttpCode(202)
  @ApiOperation({ summary: 'Refund all or part of a payment' })
  @ApiBody({ type: RefundDto, required: false })
  @ApiHeader({
    name: 'Idempotency-Key',
    required: true,
    description: 'Names one refund of this payment for ever.',
  })
  @ApiPreferWait()
  @ApiAcceptedResponse({ type: WaitingRefund, description: 'Redis has the request on disk' })
  @ApiOkResponse({ type: StoredRefund, description: 'With Prefer: wait, the refund with its outcome' })
  @ApiResponse({
    status: 422,
    description: 'The key was used for another refund, or the provider cannot refund',
  })
  async create(
    @Param('id') paymentId: string,
    @Body() body: RefundDto,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const { request } = reply;
    refuseQuery(request);
    const { request: asked, replayed } = await this.intake.refund(paymentId, body, {
      client: request.client,
      key: idempotencyKey(request),
      audit: request.auditEntry,
    });
    const { id } = asked;
    noteAccepted(request, asked, replayed);
    reply.header('location', publicPath(request, `/refunds/${id}`));
    if (replayed) reply.header('idempotent-replayed', 'true');
    const refund = preferredWaitMs(request) > 0 ? await this.latestAfterWait(id, request) : undefined;
    if (refund && hasOutcome(refund)) reply.status(200).send(refund);
    else
      reply
        .type('application/json; charset=utf-8')
        .send(`{"id":"${id}","status":"${refund?.status ?? 'queued'}"}`);
  }

  @Get('payments/:id/refunds')
  @ApiOperation({ summary: "List a payment's refunds, oldest first, and then those that are not stored yet" })
  @ApiOkResponse({ type: RefundList })
  async list(@Param('id') text: string, @CurrentClient() client: ApiClient): Promise<RefundList> {
    const payment = await this.payments.get(text, client);
    return { data: await this.refunds.ofPayment(payment.id) };
  }

  @Get('refunds/:id')
  @ApiOperation({ summary: 'Show a refund' })
  @ApiPreferWait()
  @ApiOkResponse({
    description: 'Only id and status until a processor has stored it',
    schema: { anyOf: [StoredRefund, WaitingRefund].map((type) => ({ $ref: getSchemaPath(type) })) },
  })
  async show(@Param('id') text: string, @Req() request: FastifyRequest): Promise<FoundRefund> {
    const refund = await this.refunds.get(text, request.client);
    if (hasOutcome(refund) || preferredWaitMs(request) === 0) return refund;
    return (await this.latestAfterWait(refund.id, request)) ?? refund;
  }

  /** The refund with its outcome, or as it was last read when the time is up. */
  private async latestAfterWait(id: string, request: FastifyRequest): Promise<FoundRefund | undefined> {
    let latest: FoundRefund | undefined;
    const read = async (): Promise<FoundRefund | undefined> =>
      (latest = await this.refunds.findStored(id, request.client));
    await this.waiter.until(id, preferredWaitMs(request), read, hasOutcome);
    return latest;
  }
}
