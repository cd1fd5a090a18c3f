import 'reflect-metadata';
import { createHmac, timingSafeEqual } from 'node:crypto';
import { BullModule, InjectQueue } from '@nestjs/bullmq';
import { Controller, HttpCode, Module, Post, Req, UnauthorizedException } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { Queue } from 'bullmq';
import type { FastifyRequest } from 'fastify';
import { queueOptions } from './tuning.js';

const { REDIS_URL, PORT, WEBHOOK_SECRET } = process.env;

@Controller('webhooks')
class WebhooksController {
  constructor(@InjectQueue('webhooks') private readonly queue: Queue) {}

  @Post('stripe')
  @HttpCode(200)
  async receive(@Req() { headers, body }: FastifyRequest<{ Body: Buffer }>) {
    const [, time, signature] = /^t=(\d+),v1=([0-9a-f]{64})$/.exec(String(headers['stripe-signature'])) ?? [];
    const expected = createHmac('sha256', WEBHOOK_SECRET!).update(`${time}.`).update(body).digest();
    const isFresh = Math.abs(Date.now() / 1000 - Number(time)) <= 300;
    if (!isFresh || !timingSafeEqual(expected, Buffer.from(signature, 'hex')))
      throw new UnauthorizedException();

    const text = body.toString();
    const { id, type } = JSON.parse(text);
    await this.queue.add('store', { type, headers, body: text }, { jobId: id });
    return { id };
  }
}

@Module({
  imports: [BullModule.forRoot(queueOptions(REDIS_URL!)), BullModule.registerQueue({ name: 'webhooks' })],
  controllers: [WebhooksController],
})
class PeerGatewayModule {}

const adapter = new FastifyAdapter({ skipMiddie: true, bodyLimit: 2 ** 23 });
adapter
  .getInstance()
  .addContentTypeParser('application/json', { parseAs: 'buffer' }, (_, body, done) => done(null, body));
const app = await NestFactory.create(PeerGatewayModule, adapter, { logger: ['error'], bodyParser: false });
await app.listen(PORT!, '127.0.0.1');
console.log('ready');
