import 'reflect-metadata';
import { createHash, randomUUID } from 'node:crypto';
import { BullModule, InjectQueue } from '@nestjs/bullmq';
import { Body, Controller, Headers, HttpCode, Module, Post } from '@nestjs/common';
import type { Queue } from 'bullmq';
import { CreatePaymentDto } from '#payments';
import { servePeer } from './serve.js';
import { queueOptions } from './tuning.js';

@Controller('payments')
class PaymentsController {
  constructor(@InjectQueue('payments') private readonly queue: Queue) {}

  @Post()
  @HttpCode(202)
  async create(@Body() payment: CreatePaymentDto, @Headers('idempotency-key') key?: string) {
    // As the job's id it drops a repeat that is still queued, and as the row's unique key a later one.
    const id = createHash('sha1')
      .update(key ?? randomUUID())
      .digest('hex');
    await this.queue.add('store', { payment, acceptedAt: Date.now() }, { jobId: id });
    return { id, status: 'queued', message: 'Payment details accepted successfully' };
  }
}

@Module({
  imports: [
    BullModule.forRoot(queueOptions(process.env.REDIS_URL!)),
    BullModule.registerQueue({ name: 'payments' }),
  ],
  controllers: [PaymentsController],
})
class PeerGatewayModule {}

await servePeer(PeerGatewayModule);
