import 'reflect-metadata';
import { hash, randomUUID } from 'node:crypto';
import { BullModule, InjectQueue } from '@nestjs/bullmq';
import { Body, Controller, Headers, HttpCode, Module, Post } from '@nestjs/common';
import type { Queue } from 'bullmq';
import { CreateBatchDto, CreatePaymentDto } from '#payments';
import { servePeer } from './serve.js';
import { queueOptions } from './tuning.js';

/** As the job's id, the key's hash drops a repeat that is still queued, and as the row's unique key a later one. */
function toJob(payment: CreatePaymentDto, key: string = randomUUID()) {
  return { name: 'store', data: { payment, acceptedAt: Date.now() }, opts: { jobId: hash('sha1', key) } };
}

@Controller('payments')
class PaymentsController {
  constructor(@InjectQueue('payments') private readonly queue: Queue) {}

  @Post()
  @HttpCode(202)
  async create(@Body() payment: CreatePaymentDto, @Headers('idempotency-key') key?: string) {
    const { name, data, opts } = toJob(payment, key);
    await this.queue.add(name, data, opts);
    return { id: opts.jobId, status: 'queued', message: 'Payment details accepted successfully' };
  }

  @Post('batch')
  @HttpCode(202)
  async createBatch(@Body() { payments }: CreateBatchDto, @Headers('idempotency-key') key?: string) {
    const jobs = payments.map((payment, place) => toJob(payment, key && `${key}/${place}`));
    await this.queue.addBulk(jobs);
    return { payments: jobs.map(({ opts }) => ({ id: opts.jobId, status: 'queued' })) };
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
