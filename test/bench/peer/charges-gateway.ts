// A charge is accepted like any other payment, and a refund in the same way.
import 'reflect-metadata';
import { hash } from 'node:crypto';
import { BullModule, InjectQueue } from '@nestjs/bullmq';
import { Body, Controller, Headers, HttpCode, Module, Param, Post } from '@nestjs/common';
import type { Queue } from 'bullmq';
import { CreatePaymentDto, RefundDto } from '#payments';
import { servePeer } from './serve.js';
import { queueOptions } from './tuning.js';

@Controller('payments')
class ChargesController {
  constructor(
    @InjectQueue('payments') private readonly payments: Queue,
    @InjectQueue('refunds') private readonly refunds: Queue,
  ) {}

  @Post()
  @HttpCode(202)
  async create(@Body() payment: CreatePaymentDto, @Headers('idempotency-key') key: string) {
    const id = hash('sha1', key);
    await this.payments.add('store', { payment, acceptedAt: Date.now() }, { jobId: id });
    return { id, status: 'queued' };
  }

  @Post(':payment/refunds')
  @HttpCode(202)
  async refund(
    @Param('payment') payment: string,
    @Body() { amount }: RefundDto,
    @Headers('idempotency-key') key: string,
  ) {
    const id = `ref_${hash('sha1', `${payment}/${key}`)}`;
    await this.refunds.add('refund', { payment, amount }, { jobId: id });
    return { id, status: 'queued' };
  }
}

@Module({
  imports: [
    BullModule.forRoot(queueOptions(process.env.REDIS_URL!)),
    BullModule.registerQueue({ name: 'payments' }, { name: 'refunds' }),
  ],
  controllers: [ChargesController],
})
class PeerGatewayModule {}

await servePeer(PeerGatewayModule);
