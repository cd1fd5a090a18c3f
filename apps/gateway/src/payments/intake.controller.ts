import { Body, Controller, HttpCode, Post, Res } from '@nestjs/common';
import { ApiAcceptedResponse, ApiHeader, ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { CreateBatchDto, CreatePaymentDto, PaymentIntake } from '#payments';
import { idempotencyKey } from './idempotency-key.js';
import { AcceptedBatch, AcceptedPayment } from './responses.js';

@ApiTags('Payments')
@ApiHeader({
  name: 'Idempotency-Key',
  required: false,
  description: 'Up to 255 characters. Makes a retry safe, and is required with a provider.',
})
@ApiResponse({ status: 422, description: 'The key was already used for another payment' })
@ApiResponse({ status: 503, description: 'The outcome is unknown: retry with the same key' })
@Controller('payments')
export class IntakeController {
  constructor(private readonly intake: PaymentIntake) {}

  @Post()
  @HttpCode(202)
  @ApiOperation({ summary: 'Accept a payment' })
  @ApiAcceptedResponse({ type: AcceptedPayment, description: 'Redis has the payment on disk' })
  async create(@Body() payment: CreatePaymentDto, @Res() reply: FastifyReply): Promise<void> {
    const { id, replayed } = await this.intake.accept(payment, idempotencyKey(reply.request));
    reply.header('location', `/payments/${id}`);
    send(
      reply,
      replayed,
      `{"id":"${id}","status":"queued","message":"Payment details accepted successfully"}`,
    );
  }

  @Post('batch')
  @HttpCode(202)
  @ApiOperation({ summary: 'Accept up to 1,000 payments, all or none' })
  @ApiAcceptedResponse({ type: AcceptedBatch, description: 'In the order of the request' })
  async createBatch(@Body() batch: CreateBatchDto, @Res() reply: FastifyReply): Promise<void> {
    const { ids, replayed } = await this.intake.acceptAll(batch.payments, idempotencyKey(reply.request));
    send(reply, replayed, `{"payments":[${ids.map((id) => `{"id":"${id}","status":"queued"}`).join()}]}`);
  }
}

/** Ids need no escaping, so the JSON is written directly. */
function send(reply: FastifyReply, replayed: boolean, json: string): void {
  if (replayed) reply.header('idempotent-replayed', 'true');
  reply.header('content-type', 'application/json; charset=utf-8').send(json);
}
