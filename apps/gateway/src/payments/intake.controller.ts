import { Body, Controller, HttpCode, Logger, Post, Res } from '@nestjs/common';
import {
  ApiAcceptedResponse,
  ApiHeader,
  ApiOkResponse,
  ApiOperation,
  ApiResponse,
  ApiTags,
} from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import {
  ChangeWaiter,
  CreateBatchDto,
  CreatePaymentDto,
  PaymentFinder,
  PaymentIntake,
  type PaymentView,
} from '#payments';
import { Access, Needs, publicPath, requirePermission } from '#platform';
import { leaveOutWait } from '../http/request-durations.js';
import { idempotencyKey } from './idempotency-key.js';
import { refuseQuery } from './no-query.js';
import { ApiPreferWait, hasOutcome, preferredWaitMs, releaseHandler } from './prefer-wait.js';
import { AcceptedBatch, AcceptedPayment, StoredPayment } from './responses.js';

@ApiTags('Payments')
@ApiHeader({
  name: 'Idempotency-Key',
  required: false,
  description: 'Up to 255 characters. Makes a retry safe, and is required with a provider.',
})
@ApiResponse({ status: 422, description: 'The key was already used for another payment' })
@ApiResponse({ status: 503, description: 'The outcome is unknown: retry with the same key' })
@Access('app')
@Controller('payments')
export class IntakeController {
  constructor(
    private readonly intake: PaymentIntake,
    private readonly finder: PaymentFinder,
    private readonly waiter: ChangeWaiter,
  ) {}

  @Post()
  @Needs('record', 'charge')
  @HttpCode(202)
  @ApiOperation({ summary: 'Accept a payment' })
  @ApiPreferWait()
  @ApiOkResponse({
    type: StoredPayment,
    description: 'With Prefer: wait, once it is neither queued nor pending',
  })
  @ApiAcceptedResponse({ type: AcceptedPayment, description: 'Redis has the payment on disk' })
  async create(@Body() payment: CreatePaymentDto, @Res() reply: FastifyReply): Promise<void> {
    const { request } = reply;
    refuseQuery(request);
    requirePermission(request.client, permissionFor(payment));
    const { id, replayed } = await this.intake.accept(payment, idempotencyKey(request), request.client.name);
    reply.header('location', publicPath(request, `/payments/${id}`));
    const waitMs = preferredWaitMs(request);
    if (waitMs > 0) this.answerWithOutcome(reply, id, replayed, waitMs);
    else send(reply, replayed, receiptOf(id));
  }

  @Post('batch')
  @Needs('record', 'charge')
  @HttpCode(202)
  @ApiOperation({ summary: 'Accept up to 1,000 payments, all or none' })
  @ApiAcceptedResponse({ type: AcceptedBatch, description: 'In the order of the request' })
  async createBatch(@Body() batch: CreateBatchDto, @Res() reply: FastifyReply): Promise<void> {
    const { request } = reply;
    refuseQuery(request);
    for (const payment of batch.payments) requirePermission(request.client, permissionFor(payment));
    const { ids, replayed } = await this.intake.acceptAll(
      batch.payments,
      idempotencyKey(request),
      request.client.name,
    );
    send(reply, replayed, `{"payments":[${ids.map((id) => `{"id":"${id}","status":"queued"}`).join()}]}`);
  }

  /** The handler does not await this, so that a waiting request holds neither Nest's call chain nor its body. */
  private answerWithOutcome(reply: FastifyReply, id: string, replayed: boolean, waitMs: number): void {
    releaseHandler(reply);
    leaveOutWait(reply.request);
    let status: string | undefined;
    const read = (): Promise<PaymentView | undefined> => this.finder.findStored(id, reply.request.client);
    const isDone = (payment: PaymentView): boolean => {
      status = payment.status;
      return hasOutcome(payment);
    };
    this.waiter.until(id, waitMs, read, isDone).then(
      (outcome) =>
        outcome
          ? send(reply.status(200), replayed, JSON.stringify(outcome))
          : send(reply, replayed, receiptOf(id, status)),
      (error: unknown) => {
        // The payment is accepted, whatever went wrong in reading it.
        new Logger(IntakeController.name).error('A payment could not be read', { error });
        send(reply, replayed, receiptOf(id));
      },
    );
  }
}

function permissionFor({ provider }: CreatePaymentDto): 'charge' | 'record' {
  return provider == null ? 'record' : 'charge';
}

/** Ids need no escaping, so the JSON is written directly. */
function receiptOf(id: string, status = 'queued'): string {
  return `{"id":"${id}","status":"${status}","message":"Payment details accepted successfully"}`;
}

function send(reply: FastifyReply, replayed: boolean, json: string): void {
  if (replayed) reply.header('idempotent-replayed', 'true');
  reply.header('content-type', 'application/json; charset=utf-8').send(json);
}
