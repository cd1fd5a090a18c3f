import { applyDecorators, Body, Controller, HttpCode, Param, Post, Res } from '@nestjs/common';
import {
  ApiAcceptedResponse,
  ApiBody,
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
  type PaymentState,
  PaymentStateReader,
  type PaymentView,
  repeatedOperation,
  RequestIntake,
  toViewWithSecret,
} from '#payments';
import { Access, ConflictError } from '#platform';
import { ApiPreferWait, hasOutcome, preferredWaitMs } from '../payments/prefer-wait.js';
import { StoredPayment } from '../payments/responses.js';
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
    private readonly reader: PaymentStateReader,
    private readonly waiter: ChangeWaiter,
  ) {}

  @ChangeRoute(':id/capture', CaptureDto, 'Collect all or part of an authorized payment')
  async capture(
    @Param('id') id: string,
    @Body() body: CaptureDto,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<AcceptedChange | PaymentView> {
    return this.answer(await this.intake.change('capture', id, body, reply.request.client), reply);
  }

  @ChangeRoute(
    ':id/cancel',
    CancelDto,
    'Cancel a payment that is authorized, requires action, or was recorded by mistake',
  )
  async cancel(
    @Param('id') id: string,
    @Body() body: CancelDto,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<AcceptedChange | PaymentView> {
    return this.answer(await this.intake.change('cancel', id, body, reply.request.client), reply);
  }

  private async answer(
    { request, status, replayed }: AcceptedRequest,
    reply: FastifyReply,
  ): Promise<AcceptedChange | PaymentView> {
    const { id, payment, type, client, ownPaymentsOnly } = request;
    if (replayed) reply.header('idempotent-replayed', 'true');
    const wanted = type === 'capture' ? 'succeeded' : 'canceled';
    const isDone = (state: PaymentState): boolean => {
      if (ownPaymentsOnly && state.payment.client !== client) return false;
      const operation = findOperation(state, id) ?? repeatedOperation(request, state);
      if (!operation) return false;
      // The payment is read before its operations, so it may not show yet what a successful one has done to it.
      return state.payment.status === wanted || (hasOutcome(operation) && operation.status !== 'succeeded');
    };
    const waitMs = preferredWaitMs(reply.request);
    const state = await this.waiter.until(payment, waitMs, () => this.reader.read(payment), isDone);
    if (!state) return { id: payment, status };
    const operation = findOperation(state, id);
    if (operation?.status === 'failed' || operation?.status === 'rejected') {
      const cause = operation.status_reason ?? operation.status;
      throw new ConflictError(`The ${type} was not made (${cause}). The payment is ${state.payment.status}`);
    }
    reply.status(200);
    return toViewWithSecret(state.payment);
  }
}
