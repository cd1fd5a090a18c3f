import { applyDecorators, Body, Controller, HttpCode, Param, Post, Res } from '@nestjs/common';
import {
  ApiAcceptedResponse,
  ApiBody,
  ApiHeader,
  ApiOkResponse,
  ApiOperation,
  ApiResponse,
  ApiTags,
} from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import {
  type AcceptedRequest,
  CancelDto,
  CaptureDto,
  ChangeWaiter,
  findOperation,
  type Payment,
  PaymentRefresher,
  type PaymentState,
  PaymentStateReader,
  type PaymentView,
  RefreshDto,
  repeatedOperation,
  RequestIntake,
  toView,
  toViewWithSecret,
} from '#payments';
import { Access, ConflictError, Needs } from '#platform';
import { idempotencyKey } from '../payments/idempotency-key.js';
import { refuseQuery } from '../payments/no-query.js';
import { ApiPreferWait, hasOutcome, preferredWaitMs } from '../payments/prefer-wait.js';
import { StoredPayment } from '../payments/responses.js';
import { noteAccepted } from './audit.js';
import { AcceptedChange } from './responses.js';

const ChangeRoute = (path: string, type: new () => object, summary: string): MethodDecorator =>
  applyDecorators(
    Post(path),
    HttpCode(202),
    ApiOperation({ summary }),
    ApiBody({ type, required: false }),
    ApiPreferWait(),
    ApiAcceptedResponse({ type: AcceptedChange, description: 'Redis has the request on disk' }),
    ApiOkResponse({ type: StoredPayment, description: 'With Prefer: wait, the payment after the change' }),
  );

@ApiTags('Payments')
@ApiResponse({ status: 404, description: 'No payment has this id' })
@ApiResponse({ status: 409, description: "The payment's status does not allow it, or the provider refused" })
@ApiResponse({ status: 422, description: 'The provider cannot do this, or the amount is too large' })
@ApiResponse({ status: 503, description: 'The outcome is unknown: it is safe to ask again' })
@Access('app')
@Controller('payments')
export class PaymentChangesController {
  constructor(
    private readonly intake: RequestIntake,
    private readonly refresher: PaymentRefresher,
    private readonly reader: PaymentStateReader,
    private readonly waiter: ChangeWaiter,
  ) {}

  @ChangeRoute(':id/capture', CaptureDto, 'Collect all or part of an authorized payment')
  @ApiHeader({
    name: 'Idempotency-Key',
    required: false,
    description: 'Tells a retry from a second capture.',
  })
  @Needs('capture')
  async capture(
    @Param('id') id: string,
    @Body() body: CaptureDto,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<AcceptedChange | PaymentView> {
    const { request } = reply;
    refuseQuery(request);
    const sender = { client: request.client, key: idempotencyKey(request), audit: request.auditEntry };
    return this.answer(await this.intake.change('capture', id, body, sender), reply);
  }

  @ChangeRoute(
    ':id/cancel',
    CancelDto,
    'Cancel a payment that has taken no money yet, or was recorded by mistake',
  )
  @Needs('cancel')
  async cancel(
    @Param('id') id: string,
    @Body() body: CancelDto,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<AcceptedChange | PaymentView> {
    const { request } = reply;
    refuseQuery(request);
    const sender = { client: request.client, audit: request.auditEntry };
    return this.answer(await this.intake.change('cancel', id, body, sender), reply);
  }

  @ChangeRoute(
    ':id/refresh',
    RefreshDto,
    'Ask the provider now, and go on with a payment that the payer has approved',
  )
  @Needs('charge')
  async refresh(
    @Param('id') text: string,
    @Body() body: RefreshDto,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<AcceptedChange | PaymentView> {
    const { request } = reply;
    const { id, status, payment } = await this.refresher.refresh(
      text,
      body,
      request.client,
      preferredWaitMs(request),
    );
    return payment ? show(payment, reply) : { id, status };
  }

  private async answer(
    { request, status, replayed }: AcceptedRequest,
    reply: FastifyReply,
  ): Promise<AcceptedChange | PaymentView> {
    const { id, payment, type, client, ownPaymentsOnly } = request;
    noteAccepted(reply.request, request, replayed);
    if (replayed) reply.header('idempotent-replayed', 'true');
    const wanted = type === 'capture' ? 'succeeded' : 'canceled';
    const isDone = (state: PaymentState): boolean => {
      if (ownPaymentsOnly && state.payment.client !== client) return false;
      status = state.payment.status;
      const operation = findOperation(state, id) ?? repeatedOperation(request, state);
      if (!operation) return false;
      // The payment is read before its operations, so it may not show yet what a successful one has done to it.
      return status === wanted || (hasOutcome(operation) && operation.status !== 'succeeded');
    };
    const waitMs = preferredWaitMs(reply.request);
    const state = await this.waiter.until(payment, waitMs, () => this.reader.read(payment), isDone);
    if (!state) return { id: payment, status };
    const operation = findOperation(state, id);
    if (operation?.status === 'failed' || operation?.status === 'rejected') {
      const cause = operation.status_reason ?? operation.status;
      // The payment was read before the operation ended, and that ending may have changed it.
      status = (await this.reader.read(payment))?.payment.status ?? status;
      throw new ConflictError(`The ${type} was not made (${cause}). The payment is ${status}`, {
        code: `${type}_not_made`,
      });
    }
    return show(state.payment, reply);
  }
}

function show(payment: Payment, reply: FastifyReply): PaymentView {
  reply.status(200);
  return reply.request.client.may.includes('charge') ? toViewWithSecret(payment) : toView(payment);
}
